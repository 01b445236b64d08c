// Everything that chooses what a page shows is in its address, so any view can be shared.

import { Store, useStore } from "../../ui/store";
import { type Query, withQuery } from "../api/client";

export interface Route {
  path: string;
  query: Record<string, string | undefined>;
}

function routeIn(hash: string): Route {
  const [path = "", query] = hash.replace(/^#\/?/, "").split("?");
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = new Store(routeIn(location.hash));
addEventListener("hashchange", () => route.set(routeIn(location.hash)));

/** Stays on the same cluster. */
export function linkTo(path: string, query: Query = {}): string {
  return withQuery(`#/${path}`, { cluster: route.value.query.cluster, ...query });
}

export function useQuery(): Route["query"] {
  return useStore(route).query;
}

export function setQuery(changes: Query): void {
  showAddress(linkTo(route.value.path, { ...route.value.query, ...changes }));
}

/** Without a step for the Back button. */
export function showAddress(hash: string): void {
  history.replaceState(null, "", hash);
  route.set(routeIn(hash));
}
