import type { ComponentChildren, InputHTMLAttributes } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Notice } from "../../ui/parts";
import { asApiError } from "../api/client";
import { Sentence } from "./page";

export type Entered = (name: string) => string;

interface Props {
  title: string;
  note?: string;
  action: string;
  /** The action cannot be taken yet. */
  waiting?: boolean;
  /** The dialog closes when this succeeds, and shows the server's reason when it does not. */
  onSubmit: (entered: Entered) => Promise<unknown>;
  onClose: () => void;
  children?: ComponentChildren;
}

export function FormDialog({ title, note, action, waiting, onSubmit, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [sending, setSending] = useState(false);
  const [refusal, setRefusal] = useState("");
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const close = () => dialog.current?.close();
  const submit = (form: HTMLFormElement) => {
    const fields = new FormData(form);
    setSending(true);
    onSubmit((name) => ((fields.get(name) as string | null) ?? "").trim()).then(close, (error: unknown) => {
      setRefusal(asApiError(error).message);
      setSending(false);
    });
  };
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          submit(event.currentTarget);
        }}
      >
        <header>
          <h2>{title}</h2>
          {note && <p class="note">{note}</p>}
        </header>
        {children}
        {refusal && (
          <Notice tone="bad">
            <Sentence text={refusal} />
          </Notice>
        )}
        <div class="row actions">
          <button type="button" onClick={close}>
            Back
          </button>
          <button type="submit" class="primary" disabled={sending || waiting}>
            {action}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function Field({ label, hint, ...input }: { label: string; hint?: string } & InputHTMLAttributes) {
  return (
    <label class="field">
      {label}
      <input autocomplete="off" {...input} />
      {hint && <span class="note">{hint}</span>}
    </label>
  );
}

export function Selection(props: { label: string; name: string; options: string[]; preferred?: string }) {
  return (
    <label class="field">
      {props.label}
      <select name={props.name}>
        {props.options
          .toSorted((left, right) => Number(right === props.preferred) - Number(left === props.preferred))
          .map((option) => (
            <option key={option}>{option}</option>
          ))}
      </select>
    </label>
  );
}

/** A button, and the dialog that it opens. */
export function Opens(props: {
  label: string;
  spoken?: string;
  look?: string;
  disabled?: boolean;
  children: (onClose: () => void) => ComponentChildren;
}) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button
        type="button"
        class={props.look}
        disabled={props.disabled}
        aria-label={props.spoken}
        onClick={() => setOpen(true)}
      >
        {props.label}
      </button>
      {open && props.children(() => setOpen(false))}
    </>
  );
}
