// Light or dark: the system's choice, until the switch is used.

import { byId } from "./dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

export const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);

export function startTheme(changed) {
  function apply() {
    root.dataset.theme = localStorage.getItem("theme") ?? "";
    byId("theme").textContent = isDark() ? "Light theme" : "Dark theme";
    changed();
  }
  byId("theme").addEventListener("click", () => {
    // Switching to what the system has goes back to following it.
    if (isDark() !== system.matches) localStorage.removeItem("theme");
    else localStorage.setItem("theme", isDark() ? "light" : "dark");
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
