// Uploads files as they are chosen, previews the split as the form changes, and submits it.

import { post } from "./post.js";
import { debounce, fill, filled, morph, showMistakes } from "./swap.js";

const form = document.getElementById("job");
const activity = document.getElementById("activity");
const refusal = document.getElementById("refusal");
const pickers = [...form.querySelectorAll("[type=file]")];
const uploads = (picker, page = document) => page.getElementById(`kept-${picker.name}`);
let queue = Promise.resolve();
let previewWaits = false;
let submitted = false;
let running = false;
let usedKey = null;

/** Keeps the form with this entry of the history, for Back and for a reload. */
function remember() {
  const lists = pickers.map((picker) => uploads(picker).innerHTML);
  const fields = filled(form);
  if (fields.get("key") === usedKey) fields.delete("key");
  const state = { fields: fields.toString(), lists };
  if (JSON.stringify(state) !== JSON.stringify(history.state)) history.replaceState(state, "");
}

function recall({ fields, lists }) {
  pickers.forEach((picker, index) => (uploads(picker).innerHTML = lists[index]));
  const values = new URLSearchParams(fields);
  fill(form, values);
  if (values.has("key")) form.elements.key.value = values.get("key");
  enqueue("preview");
}

async function send(action) {
  const body = new FormData(form);
  body.set("action", action);
  body.set("scripted", "true");
  const sent = pickers.map((picker) => picker.files[0]);
  activity.textContent = sent.some(Boolean) ? "Uploading…" : action === "run" ? "Submitting…" : "";
  const page = await post(form.getAttribute("action"), body, () => {
    usedKey = body.get("key");
    remember();
  });
  if (!page) return;
  pickers.forEach((picker, index) => {
    // An upload that the service no longer has comes back as refused.
    const refused = (list) => list.querySelectorAll("[name^=refused]:checked").length;
    const [old, fresh] = [uploads(picker), uploads(picker, page)];
    if (sent[index] || refused(fresh) > refused(old)) old.replaceWith(fresh);
    if (picker.files[0] === sent[index]) picker.value = "";
  });
  // A command that is yet to be typed is no mistake until the job is run.
  if (!submitted && !form.elements.command.value) page.querySelector('[data-field="command"] .mistake').textContent = "";
  showMistakes(form, page);
  morph(document.getElementById("preview"), page.getElementById("preview"));
  if (action !== "run") return;
  refusal.textContent = page.getElementById("refusal").textContent;
  form.querySelector("[aria-invalid=true]")?.focus();
}

// One request at a time, so that no file is uploaded twice.
function enqueue(action) {
  queue = queue
    .then(() => {
      if (action === "preview") previewWaits = false;
      return send(action);
    })
    .catch((error) => {
      refusal.textContent = error.message;
      // What it shows is about the form as it was.
      document.getElementById("preview").inert = true;
    })
    .then(() => {
      activity.textContent = "";
      remember();
    });
  return queue;
}

const previewSoon = debounce(() => {
  remember();
  if (previewWaits || running) return;
  previewWaits = true;
  enqueue("preview");
}, 250);

form.addEventListener("input", () => {
  refusal.textContent = "";
  previewSoon();
});
form.addEventListener("change", remember);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (running) return;
  submitted = running = true;
  refusal.textContent = "";
  // Files go ahead, so that the form which is remembered has them.
  if (pickers.some((picker) => picker.files.length)) enqueue("preview");
  await enqueue("run");
  running = false;
});

// The command may hold several lines, but Enter alone submits, as in the other fields.
form.elements.command.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

if (history.state?.fields) recall(history.state);
