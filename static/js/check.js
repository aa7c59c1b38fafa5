// Redraws /check as the form is typed in, and keeps the address fit to share.

import { debounce, fetchDocument, fill, filled, morph, setLoader, setOffline, show, showMistakes } from "./swap.js";

const VIEW = ["from", "to", "unit", "finding", "buffer"];
const SLOW = 700;
const RETRY = 1500;
const form = document.getElementById("layout");
const paste = document.getElementById("paste");
const result = document.getElementById("result");
let slow, retry;

const view = (url) => [...url.searchParams].filter(([name]) => VIEW.includes(name));

function layout() {
  const fields = filled(form);
  fields.delete("key");
  return fields;
}

/** Puts the form's layout in the address, with the view of `url`. A long one goes behind the `#`. */
function keepAddress(url) {
  const fields = layout();
  const { length } = fields.toString();
  const address = new URL(form.action);
  const long = length > form.dataset.longestQuery;
  const fits = length <= form.dataset.longestLink;
  address.search = new URLSearchParams([...(long ? [["long", "true"]] : fields), ...view(url)]);
  if (long && fits) address.hash = fields;
  // Safari refuses more than 100 of these in half a minute.
  try {
    history.replaceState(null, "", address);
  } catch {}
  return fits;
}

/** Takes down a verdict that is about what the form held before. */
function withdraw(template) {
  document.getElementById("verdict").replaceChildren(document.getElementById(template).content.cloneNode(true));
  result.inert = true;
}

// The form is posted, because a layout can be far longer than an address.
function judge(fields, signal) {
  const body = new URLSearchParams([...fields, ["whole", "true"]]);
  return fetchDocument(form.action, { method: "POST", body, signal });
}

setLoader(async (url, signal) => {
  clearTimeout(retry);
  const fields = layout();
  keepAddress(url);
  const page = await judge([...fields, ...view(url)], signal).catch((error) => {
    if (signal.aborted) throw error;
    clearTimeout(slow);
    withdraw("unanswered");
    retry = setTimeout(show, RETRY, url);
    throw error;
  });
  // The form has been typed in since, and its own answer is on the way.
  if (fields.toString() !== layout().toString()) return;
  clearTimeout(slow);
  const fresh = page.getElementById("result");
  if (!fresh && page.getElementById("token")) return location.reload();
  if (!fresh) {
    withdraw("unanswered");
    document.querySelector("#verdict span").textContent = page.querySelector("main p").textContent;
    return;
  }
  showMistakes(form, page);
  morph(document.getElementById("verdict"), page.getElementById("verdict"));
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

function changed() {
  clearTimeout(slow);
  slow = setTimeout(withdraw, SLOW, "awaited");
}

form.addEventListener("input", changed);
form.addEventListener("input", debounce(redraw, 120));
form.addEventListener("submit", (event) => {
  if (event.submitter?.matches("[data-post]")) return;
  event.preventDefault();
  redraw();
});

function open(fields, url) {
  fill(form, fields);
  changed();
  show(url);
}

/** The service turns JSON into fields, and what is judged is then those fields. */
async function openJson(json, url) {
  const page = await judge([["layout", json]]).catch(() => setOffline(true));
  if (!page) return;
  if (!page.getElementById("layout")) return paste.submit();
  showMistakes(paste, page);
  if (!paste.querySelector("[aria-invalid=true]")) open(filled(page.getElementById("layout")), url);
}

paste.addEventListener("submit", (event) => {
  event.preventDefault();
  openJson(paste.elements.layout.value, form.action);
});

function openLongLink() {
  if (location.hash.includes("=")) open(new URLSearchParams(location.hash.slice(1)), location.href);
}

// Before the address is read: typing changes it only after a pause.
addEventListener(
  "click",
  (event) => {
    if (!event.target.closest("[data-copy=address], #share") || keepAddress(new URL(location.href))) return;
    event.preventDefault();
    event.stopPropagation();
    document.getElementById("refused").textContent = "This layout is too long for a link. Share it as a file.";
  },
  { capture: true },
);

addEventListener("hashchange", openLongLink);
openLongLink();
