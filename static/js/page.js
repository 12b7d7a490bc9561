// Conveniences on every page. All pages work without them.
(() => {
  let usingPointer = false;
  const openMenu = () => document.querySelector(".menu[open]");

  document.addEventListener("pointerdown", () => (usingPointer = true));

  document.addEventListener("keydown", (event) => {
    usingPointer = false;
    const search = document.getElementById("site-search");
    if (event.key === "Escape" && openMenu()) {
      openMenu().querySelector("summary").focus();
      openMenu().open = false;
    } else if (event.key === "/" && search && !event.target.matches("input, select, textarea")) {
      event.preventDefault();
      search.focus();
    }
  });

  document.addEventListener("click", (event) => {
    if (openMenu() && !openMenu().contains(event.target)) openMenu().open = false;
    if (event.target.matches("[data-copy]")) copy(event.target);
  });

  // Arrow keys change a select at each press, so keyboard users apply filters with the button.
  document.addEventListener("change", ({ target }) => {
    if (usingPointer && target.matches("[data-apply-on-change] select")) target.form.requestSubmit();
  });

  // Back brings a page's fields as they were left, which is with the next page's filters.
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) for (const form of document.querySelectorAll('form[autocomplete="off"]')) form.reset();
  });

  document.addEventListener("submit", (event) => {
    const question = event.target.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
  });

  async function copy(button) {
    const source = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // Plain HTTP has no clipboard, except on localhost.
      getSelection().selectAllChildren(source);
      button.textContent = "Selected";
    }
  }

  async function keepFresh(element) {
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, 1000 * element.dataset.refresh));
      if (document.hidden) continue;
      const response = await fetch(location.href).catch(() => null);
      if (!response || response.status === 429 || response.status >= 500) continue;
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const fresh = page.getElementById(element.id);
      if (!fresh?.dataset.refresh) return location.reload();
      if (!element.contains(document.activeElement)) element.replaceChildren(...fresh.childNodes);
    }
  }

  document.querySelectorAll("[id][data-refresh]").forEach(keepFresh);

  // A slow part that the page left out. If this fails, the link in its place still leads to it.
  async function load(element) {
    const response = await fetch(element.dataset.load).catch(() => null);
    const page = new DOMParser().parseFromString(response?.ok ? await response.text() : "", "text/html");
    const loaded = page.getElementById(element.id);
    if (loaded) element.replaceWith(loaded);
    else element.querySelector(".spinner")?.remove();
  }

  document.querySelectorAll("[id][data-load]").forEach(load);

  const current = document.querySelector(".nav [aria-current]");
  if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3;
})();
