// Uploads files as they are chosen, previews the split as the form changes, and submits it.

import { debounce, morph, showMistakes } from "./swap.js";

const form = document.getElementById("job");
const activity = document.getElementById("activity");
const pickers = [...form.querySelectorAll("[type=file]")];
let queue = Promise.resolve();
let previewWaits = false;
let submitted = false;
let running = false;

async function send(action) {
  const body = new FormData(form);
  body.set("action", action);
  body.set("scripted", "true");
  const sent = pickers.map((picker) => picker.files[0]);
  activity.textContent = sent.some(Boolean) ? "Uploading…" : action === "run" ? "Submitting…" : "";
  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  if (response.redirected) return location.assign(response.url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("job")) {
    throw new Error(page.querySelector("main p")?.textContent ?? `The service answered ${response.status}.`);
  }
  pickers.forEach((picker, index) => {
    const kept = `kept-${picker.name}`;
    if (sent[index]) document.getElementById(kept).replaceWith(page.getElementById(kept));
    if (picker.files[0] === sent[index]) picker.value = "";
  });
  // A command that is yet to be typed is no mistake until the job is run.
  if (!submitted && !form.elements.command.value) page.querySelector('[data-field="command"] .mistake').textContent = "";
  showMistakes(form, page);
  for (const id of ["general", "preview"]) morph(document.getElementById(id), page.getElementById(id));
  activity.textContent = "";
  if (action === "run") form.querySelector("[aria-invalid=true]")?.focus();
}

// One request at a time, so that no file is uploaded twice.
function enqueue(action) {
  queue = queue
    .then(() => {
      if (action === "preview") previewWaits = false;
      return send(action);
    })
    .catch((error) => {
      activity.textContent = "";
      document.getElementById("general").textContent = `That did not go through. ${error.message}`;
    });
  return queue;
}

form.addEventListener(
  "input",
  debounce(() => {
    if (previewWaits || running) return;
    previewWaits = true;
    enqueue("preview");
  }, 250),
);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (running) return;
  submitted = running = true;
  await enqueue("run");
  running = false;
});
