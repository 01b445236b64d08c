import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Empty, Logo, Notice } from "../../ui/parts";
import { useStore } from "../../ui/store";
import { asApiError, get, refusals, send, sessionToken } from "../api/client";
import { useLive } from "../api/live";
import type { Caller } from "../api/server";
import { Loaded, Sentence } from "./page";
import { route } from "./route";

const SIGN_IN = "sign-in=";

/** Trades a link's one-use code for a session, and takes the code out of the address bar. */
async function signIn(code: string): Promise<void> {
  history.replaceState(null, "", "#/");
  try {
    sessionToken.set((await send<{ token: string }>("POST", "sessions", { code })).token);
  } finally {
    route.set({ path: "", query: {} });
  }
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

function SignedOut({ refusal }: { refusal: string }) {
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

function Identified({ refusal, children }: Props & { refusal: string }) {
  const token = useStore(sessionToken);
  const [refused, setRefused] = useState(false);
  const caller = useLive(token ?? "", (signal) => get<Caller>("me", signal), 10);
  useEffect(() => refusals.watch(() => setRefused(true)), []);
  useEffect(() => setRefused(false), [caller.value]);

  if (refused || caller.error?.status === 401) return <SignedOut refusal={refusal} />;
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
  const [refusal, setRefusal] = useState("");
  const code = path.startsWith(SIGN_IN) ? path.slice(SIGN_IN.length) : "";
  useEffect(() => {
    if (code)
      signIn(code).then(
        () => setRefusal(""),
        (error: unknown) => setRefusal(asApiError(error).message),
      );
  }, [code]);
  return code ? null : <Identified refusal={refusal}>{children}</Identified>;
}
