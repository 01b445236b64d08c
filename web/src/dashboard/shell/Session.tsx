import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { MINUTE } from "../../text/format";
import { Empty, Logo, Notice } from "../../ui/parts";
import { savedStore, Store, useStore } from "../../ui/store";
import { asApiError, get, refusals, send, sessionToken } from "../api/client";
import { useLive } from "../api/live";
import type { Caller } from "../api/server";
import { Loaded, Sentence } from "./page";
import { route, showAddress } from "./route";

const SIGN_IN = "sign-in=";

/** The page that someone opened before they had signed in. The link may well open in another tab. */
const wanted = savedStore("bursar.wanted");
const WANTED_MINUTES = 30;

function rememberAddress(hash: string): void {
  if (!hash.includes(SIGN_IN)) wanted.set(`${Date.now()} ${hash}`);
}

addEventListener("hashchange", ({ oldURL, newURL }) => {
  if (newURL.includes(SIGN_IN)) rememberAddress(new URL(oldURL).hash);
});

function wantedAddress(): string {
  const [since, hash] = wanted.value?.split(" ") ?? [];
  return hash && Date.now() - Number(since) < WANTED_MINUTES * MINUTE * 1000 ? hash : "#/";
}

/** Trades a link's one-use code for a session, and takes the code out of the address bar. */
async function signIn(code: string): Promise<void> {
  const address = wantedAddress();
  history.replaceState(null, "", address);
  try {
    sessionToken.set((await send<{ token: string }>("POST", "sessions", { code })).token);
    wanted.set(null);
  } finally {
    showAddress(address);
  }
}

/** Why the last link did not work. Whoever was signed in before it still is, and must be told. */
const linkRefusal = new Store("");

export function FailedLink({ caller }: { caller: Caller }) {
  const refusal = useStore(linkRefusal);
  if (!refusal) return null;
  const rights = caller.read_only ? "read-only" : caller.administrator ? "an administrator" : "with all their rights";
  return (
    <Notice tone="bad">
      <Sentence text={refusal} /> This browser is still signed in as {caller.person}, {rights}.{" "}
      <button class="small" onClick={() => linkRefusal.set("")}>
        Stay signed in
      </button>
    </Notice>
  );
}

export async function signOut(): Promise<void> {
  await send("DELETE", "sessions/current").catch(() => undefined); // Out of reach, it is still forgotten here.
  sessionToken.set(null);
}

function Gate({ children }: { children: ComponentChildren }) {
  return (
    <main class="gate card">
      <Logo />
      {children}
    </main>
  );
}

function SignedOut() {
  const refusal = useStore(linkRefusal);
  const shown = useStore(route);
  useEffect(() => {
    if (shown.path && !document.hidden) rememberAddress(location.hash);
  }, [shown]);
  return (
    <Gate>
      <Empty title="Sign in from your terminal">
        Run <code>bursar dashboard</code> and open the link that it prints. There is no password: the link knows who you
        are.
      </Empty>
      {refusal && (
        <Notice tone="bad">
          <Sentence text={refusal} />
        </Notice>
      )}
    </Gate>
  );
}

interface Props {
  children: (caller: Caller) => ComponentChildren;
}

function Identified({ children }: Props) {
  const token = useStore(sessionToken);
  const [refused, setRefused] = useState(false);
  const caller = useLive(token ?? "", (signal) => get<Caller>("me", signal), 10);
  useEffect(() => refusals.watch(() => setRefused(true)), []);
  useEffect(() => setRefused(false), [caller.value]);

  if (refused || caller.error?.status === 401) return <SignedOut />;
  if (caller.value) return <>{children(caller.value)}</>;
  return caller.error ? (
    <Gate>
      <Loaded live={caller}>{children}</Loaded>
    </Gate>
  ) : null;
}

/** Shows its children only to someone whom the server knows. */
export function Session({ children }: Props) {
  const { path } = useStore(route);
  const code = path.startsWith(SIGN_IN) ? path.slice(SIGN_IN.length) : "";
  useEffect(() => {
    if (!code) return;
    linkRefusal.set("");
    signIn(code).catch((error: unknown) => linkRefusal.set(asApiError(error).message));
  }, [code]);
  return code ? null : <Identified>{children}</Identified>;
}
