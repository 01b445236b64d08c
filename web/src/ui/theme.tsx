import { savedStore, Store, useStore } from "./store";

type Theme = "light" | "dark";

const system = matchMedia("(prefers-color-scheme: dark)");
const chosen = savedStore("bursar.theme");
const systemTheme = (): Theme => (system.matches ? "dark" : "light");

/** Canvases cannot follow the style sheet by themselves, so they watch this. */
export const theme = new Store<Theme>("light");

function applyTheme(): void {
  const current = chosen.value === "dark" || chosen.value === "light" ? chosen.value : systemTheme();
  document.documentElement.dataset.theme = current;
  theme.set(current);
}

applyTheme();
chosen.watch(applyTheme);
system.addEventListener("change", applyTheme);

/** The present value of a custom property of tokens.css, such as "ink". */
export function token(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** Pixels in one rem. */
export function rem(): number {
  return parseFloat(getComputedStyle(document.documentElement).fontSize);
}

export function ThemeSwitch() {
  const other = useStore(theme) === "dark" ? "light" : "dark";
  const label = `Switch to the ${other} theme`;
  // Choosing what the system prefers goes back to following the system.
  const choose = () => chosen.set(other === systemTheme() ? null : other);
  return (
    <button class="icon-button" aria-label={label} title={label} onClick={choose}>
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <circle cx="8" cy="8" r="6.25" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
      </svg>
    </button>
  );
}
