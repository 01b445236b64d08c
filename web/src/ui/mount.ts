import { type ComponentChild, render } from "preact";
import { token } from "./theme";

/** Shows the page once its font is ready: a canvas would keep the letters of the fallback. */
export function mount(page: ComponentChild): void {
  const show = () => render(page, document.getElementById("page") ?? document.body);
  document.fonts.load(`1rem ${token("text")}`).then(show, show);
}
