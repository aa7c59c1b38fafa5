// Sends the forms that change something. Each holds a key, for which the service makes one job
// however often the form arrives, so a form whose answer was lost can safely be sent again.

import { parse } from "./swap.js";

const notice = document.getElementById("refused");
let busy = false;

/** Resolves to the page that the service answers with, or to null once that page is being opened. */
export async function post(address, body, beforeLeaving) {
  let response, text;
  try {
    response = await fetch(address, { method: "POST", body });
    text = await response.text();
  } catch {
    throw new Error("The service did not answer. Try again: nothing will be done twice.");
  }
  if (response.redirected) {
    beforeLeaving?.();
    location.assign(response.url);
    return null;
  }
  if (response.status === 401) throw new Error("You are signed out. Sign in from another tab, and try again.");
  const page = parse(text);
  if (response.ok) return page;
  const remedy = response.status === 413 ? "If a proxy stands before it, raise that proxy's limit on a request's size." : "Try again.";
  throw new Error(page.querySelector("main p")?.textContent ?? `The service answered ${response.status}. ${remedy}`);
}

// Whoever comes back to a page means to start another job.
addEventListener("pageshow", ({ persisted }) => {
  for (const key of persisted ? document.querySelectorAll("[name=key]") : []) {
    key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  }
});

document.addEventListener("click", (event) => {
  notice.textContent = "";
  // The second half of a double click may land on the page that the first half opened.
  if (event.detail > 1 && event.target.closest("[data-post]")) event.preventDefault();
});

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!submitter?.matches("[data-post]")) return;
  event.preventDefault();
  if (busy) return;
  busy = true;
  try {
    const address = submitter.getAttribute("formaction") ?? form.getAttribute("action");
    await post(address, new URLSearchParams(new FormData(form)));
  } catch (error) {
    notice.textContent = error.message;
  }
  busy = false;
});
