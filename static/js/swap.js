// Changes the page in place. The server renders every view; this fetches one and morphs to it,
// which keeps focus, scroll positions and open menus.

import { Idiomorph } from "../vendor/idiomorph/idiomorph.esm.js";

const notice = document.getElementById("offline");
let load = loadPage;
let pending = null;

export function setOffline(offline) {
  notice.textContent = offline ? "No connection to the service." : "";
}

export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

export async function fetchDocument(url, options) {
  const response = await fetch(url, options);
  const page = parse(await response.text());
  if (response.status >= 500 || !page.querySelector("main")) throw new Error(`The service answered ${response.status}.`);
  return page;
}

/** Copies the mistakes in `page` to `form`, and leaves alone what is being typed. */
export function showMistakes(form, page) {
  for (const field of form.querySelectorAll("[data-field]")) {
    const text = page.querySelector(`[data-field="${field.dataset.field}"] .mistake`)?.textContent ?? "";
    field.querySelector(".mistake").textContent = text;
    field.querySelector("[name]").ariaInvalid = text ? "true" : null;
    if (text) field.closest("details")?.setAttribute("open", "");
  }
}

export function morph(old, fresh) {
  const followers = [...old.querySelectorAll("[data-follow]")].filter(
    (log) => log.scrollTop + log.clientHeight >= log.scrollHeight - 8,
  );
  Idiomorph.morph(old, fresh, {
    // Idiomorph would skip all that is inside the focused element, be it a map, a table or <main>.
    ignoreActiveValue: document.activeElement.matches("input, textarea"),
    callbacks: {
      // `data-keep` keeps an input's value or tick, and the whole of anything else.
      beforeAttributeUpdated: (name, node) =>
        name !== "open" && !(["value", "checked"].includes(name) && node.matches("[data-keep]")),
      beforeNodeMorphed: (node) => !node.matches?.("[data-keep]:not(input)"),
    },
  });
  for (const log of followers) log.scrollTop = log.scrollHeight;
  document.dispatchEvent(new Event("swapped"));
}

async function loadPage(url, signal) {
  const page = await fetchDocument(url, { signal, headers: { Accept: "text/html" } });
  history.replaceState(null, "", url);
  document.title = page.title;
  morph(document.querySelector("main"), page.querySelector("main"));
}

/** For a page whose view cannot be had by a plain GET. */
export function setLoader(loader) {
  load = loader;
}

/** Shows the view at `url`, giving up any that is still on its way. Resolves to false on failure. */
export async function show(url) {
  pending?.abort();
  const request = (pending = new AbortController());
  try {
    await load(new URL(url, location.href), request.signal);
    setOffline(false);
    return true;
  } catch {
    if (!request.signal.aborted) setOffline(true);
    return false;
  } finally {
    if (pending === request) pending = null;
  }
}

/** Draws the present view again, unless the reader is on the way to another. */
export async function refresh() {
  return pending === null && show(location.href);
}

export function debounce(action, milliseconds) {
  let timer;
  return (...values) => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds, ...values);
  };
}

/** A form's filled-in text fields. */
export function filled(form) {
  return new URLSearchParams(
    [...new FormData(form)].filter(([, value]) => typeof value === "string" && value !== ""),
  );
}

/** Sets a form's controls to `fields`, as `filled` gives them. */
export function fill(form, fields) {
  for (const control of form.querySelectorAll("[name]:not(button, [type=file], [type=hidden])")) {
    if (control.type === "checkbox") control.checked = fields.getAll(control.name).includes(control.value);
    else control.value = fields.get(control.name) ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0;
    if (fields.has(control.name)) control.closest("details")?.setAttribute("open", "");
  }
}

function submit(form) {
  const url = new URL(form.getAttribute("action"), location.href);
  url.search = filled(form);
  show(url);
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-swap][href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const target = link.dataset.swap;
  if ((await show(link.href)) && target) {
    document.getElementById(target)?.scrollIntoView({ block: "nearest" });
  }
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-swap]")) return;
  event.preventDefault();
  submit(event.target);
});

const submitSoon = debounce(submit, 200);
document.addEventListener("input", ({ target }) => {
  if (target.form?.dataset.swap === "input") submitSoon(target.form);
});
