// Runs before the first paint, so that a chosen theme does not flash. Fires "themechange" on the document.
(() => {
  const KEY = "ciboard-theme";
  const root = document.documentElement;
  const announce = () => document.dispatchEvent(new Event("themechange"));

  // Storage throws where the browser blocks it; the choice then lasts for this page.
  try {
    root.dataset.theme = localStorage.getItem(KEY) ?? "system";
  } catch {
    root.dataset.theme = "system";
  }
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", announce);

  document.addEventListener("DOMContentLoaded", () => {
    const choice = document.getElementById("theme");
    choice.value = root.dataset.theme;
    choice.addEventListener("change", () => {
      root.dataset.theme = choice.value;
      announce();
      try {
        localStorage.setItem(KEY, choice.value);
      } catch {}
    });
  });
})();
