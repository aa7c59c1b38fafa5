// The script of every page: loads the others, and runs the small controls.

import "./charts.js";
import "./live.js";
import "./post.js";

function toggleTheme() {
  const root = document.documentElement;
  const dark = (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  root.dataset.theme = dark ? "light" : "dark";
  try {
    localStorage.setItem("gatherboard-theme", root.dataset.theme);
  } catch {
    // Without storage the choice lasts for this page.
  }
}

// The clipboard API exists only on HTTPS and localhost, and clusters are often reached otherwise.
async function writeClipboard(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const holder = Object.assign(document.createElement("textarea"), { value: text, className: "unseen" });
    document.body.append(holder);
    holder.select();
    const copied = document.execCommand("copy");
    holder.remove();
    return copied;
  }
}

async function copy(button) {
  const text = button.dataset.copy === "address" ? location.href : button.parentElement.querySelector("pre").textContent;
  const label = button.querySelector("span");
  label.dataset.rest ??= label.textContent;
  label.textContent = (await writeClipboard(text)) ? "Copied" : "Not copied";
  button.focus();
  setTimeout(() => (label.textContent = label.dataset.rest), 1500);
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (menu !== except) menu.open = false;
  }
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) target.open = true;
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target.closest(".menu"));
  if (target.closest("#theme")) toggleTheme();
  const copier = target.closest("[data-copy]");
  if (copier) copy(copier);
  const share = target.closest("#share");
  if (share) {
    share.search = new URLSearchParams({ page: location.pathname + location.search });
    share.hash = location.hash;
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    event.target.closest(".menu")?.querySelector("summary").focus();
    closeMenus();
  }
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

// What follows the `#` never reaches the service, so it is handed on here. Redirects keep it.
for (const part of document.querySelectorAll("[data-with-hash]")) part[part.dataset.withHash] += location.hash;

addEventListener("hashchange", openTarget);
openTarget();
for (const log of document.querySelectorAll("[data-follow]")) log.scrollTop = log.scrollHeight;
