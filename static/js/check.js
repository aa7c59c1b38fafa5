// Redraws /check as the form is typed in, and keeps the address fit to share.

import { debounce, fetchDocument, filled, morph, setLoader, show, showMistakes } from "./swap.js";

const VIEW = ["from", "to", "unit", "finding", "buffer"];
const form = document.getElementById("layout");
const result = document.getElementById("result");

// The form is posted, because a layout can be far longer than an address.
setLoader(async (url, signal) => {
  const fields = filled(form);
  const body = new URLSearchParams([...fields, ...[...url.searchParams].filter(([name]) => VIEW.includes(name))]);
  const page = await fetchDocument(form.action, { method: "POST", body, signal });
  const fresh = page.getElementById("result");
  if (!fresh) return location.reload();
  showMistakes(form, page);
  morph(document.getElementById("verdict"), page.getElementById("verdict"));
  const address = new URL(fresh.dataset.address, location.href);
  if (address.searchParams.has("long")) address.hash = fields;
  history.replaceState(null, "", address);
  // Half-typed input leaves the last picture up, faded, so that the page does not jump.
  const stale = fresh.childElementCount === 0;
  if (!stale) morph(result, fresh);
  result.inert = stale;
});

function redraw() {
  const url = new URL(form.action);
  const unit = new URL(location.href).searchParams.get("unit");
  if (unit) url.searchParams.set("unit", unit);
  show(url);
}

form.addEventListener("input", debounce(redraw, 120));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  redraw();
});

function openLongLink() {
  if (!location.hash.includes("=")) return;
  const fields = new URLSearchParams(location.hash.slice(1));
  for (const control of form.querySelectorAll("[name]")) {
    if (control.type === "checkbox") control.checked = fields.has(control.name);
    else control.value = fields.get(control.name) ?? "";
    if (fields.has(control.name)) control.closest("details")?.setAttribute("open", "");
  }
  show(location.href);
}

addEventListener("hashchange", openLongLink);
openLongLink();
