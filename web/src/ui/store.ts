import { useLayoutEffect, useState } from "preact/hooks";

/** A value that several components watch. */
export class Store<Value> {
  private readonly listeners = new Set<(value: Value) => void>();

  constructor(private current: Value) {}

  get value(): Value {
    return this.current;
  }

  set(value: Value): void {
    if (value === this.current) return;
    this.current = value;
    for (const listener of [...this.listeners]) listener(value);
  }

  /** Returns the function that stops watching. */
  watch(listener: (value: Value) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useStore<Value>(store: Store<Value>): Value {
  const [, remember] = useState(store.value);
  useLayoutEffect(() => store.watch(remember), [store]);
  return store.value;
}

/** A string kept across visits. Where the browser forbids storage, it lasts as long as the page. */
export function savedStore(key: string): Store<string | null> {
  const unlessForbidden = <Result>(action: () => Result) => {
    try {
      return action();
    } catch {
      return null;
    }
  };
  const store = new Store(unlessForbidden(() => localStorage.getItem(key)));
  store.watch((value) =>
    unlessForbidden(() => (value === null ? localStorage.removeItem(key) : localStorage.setItem(key, value))),
  );
  addEventListener("storage", (event) => {
    if (event.key === key) store.set(event.newValue);
  });
  return store;
}
