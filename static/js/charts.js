// Hover, zoom and keys for the buffer map, tooltips for every chart, and jumps in tables.

import { show } from "./swap.js";

const tooltip = document.getElementById("tooltip");
const DRAG = 6;
let drag = null;
let dragged = false;
let jumpedIn = null;
// Where the arrow keys are in a map, to be marked again after a redraw of the same window.
let keyed = null;

// A shape's <title> serves readers without scripts. Left in, it would show a second tooltip.
function description(shape) {
  const title = shape.querySelector(":scope > title");
  if (title) {
    shape.dataset.tip = title.textContent;
    title.remove();
  }
  return shape.dataset.tip ?? "";
}

function tell(text, x, y) {
  tooltip.textContent = text;
  if (!text) return;
  const { width, height } = tooltip.getBoundingClientRect();
  tooltip.style.left = `${Math.max(4, Math.min(x - width / 2, innerWidth - width - 20))}px`;
  tooltip.style.top = `${y - height < 20 ? y + 24 : y - height - 14}px`;
}

function light(selector) {
  for (const lit of document.querySelectorAll(".lit:not(.selected)")) lit.classList.remove("lit");
  if (selector) for (const part of document.querySelectorAll(selector)) part.classList.add("lit");
}

function lightRelated(target) {
  const finding = target.closest?.(".finding")?.dataset.finding;
  const rank = target.closest?.("svg [data-rank]")?.dataset.rank;
  light((finding && `.spotlight[data-finding="${finding}"]`) || (rank && `tr[data-rank="${rank}"]`));
}

/** How far across `canvas` the pointer is, from 0 to 1. */
function fraction(canvas, event) {
  const { left, width } = canvas.getBoundingClientRect();
  return Math.min(1, Math.max(0, (event.clientX - left) / width));
}

// Byte addresses can pass 2^53, so they stay BigInts.
function zoom(canvas, left, right) {
  const { zoom: address, from, to } = canvas.closest("[data-zoom]").dataset;
  const at = (part) => BigInt(from) + ((BigInt(to) - BigInt(from)) * BigInt(Math.round(part * 1e6))) / 1000000n;
  const url = new URL(address, location.href);
  url.searchParams.set("from", at(left));
  url.searchParams.set("to", at(right) + 1n);
  tell("");
  show(url);
}

function open(shape) {
  const rankPages = shape?.closest("[data-rank-pages]")?.dataset.rankPages;
  if (rankPages && shape.dataset.rank) location.assign(rankPages + shape.dataset.rank);
  else if (shape?.dataset.finding) {
    document.querySelector(`.finding[data-finding="${shape.dataset.finding}"] a[data-swap]`)?.click();
  }
}

function step(canvas, by) {
  const shapes = [...canvas.querySelectorAll(".stop")];
  const now = shapes.findIndex((shape) => shape.classList.contains("current"));
  const next = shapes.at(now < 0 ? Math.min(by, 0) : (now + by) % shapes.length);
  if (!next) return;
  shapes[now]?.classList.remove("current");
  next.classList.add("current");
  keyed = { canvas, index: shapes.indexOf(next), address: location.href };
  const { left, width, top } = next.getBoundingClientRect();
  tell(description(next), left + width / 2, top);
}

document.addEventListener("pointerdown", (event) => {
  const canvas = event.target.closest?.("[data-zoom] .canvas");
  dragged = false;
  if (canvas && event.button === 0) drag = { canvas, start: fraction(canvas, event), x: event.clientX };
});

document.addEventListener("pointermove", (event) => {
  if (drag && (dragged ||= Math.abs(event.clientX - drag.x) > DRAG)) {
    const now = fraction(drag.canvas, event);
    const brush = drag.canvas.querySelector(".brush");
    brush.setAttribute("x", `${Math.min(now, drag.start) * 100}%`);
    brush.setAttribute("width", `${Math.abs(now - drag.start) * 100}%`);
    return tell("");
  }
  tell(event.target.closest?.("svg") ? description(event.target) : "", event.clientX, event.clientY);
});

for (const name of ["pointerup", "pointercancel"]) {
  document.addEventListener(name, (event) => {
    if (drag && dragged) {
      drag.canvas.querySelector(".brush").setAttribute("width", "0%");
      const now = fraction(drag.canvas, event);
      if (name === "pointerup") zoom(drag.canvas, Math.min(now, drag.start), Math.max(now, drag.start));
    }
    drag = null;
  });
}

document.addEventListener("click", ({ target }) => {
  if (!dragged && target.closest("svg")) open(target);
});
document.addEventListener("pointerover", ({ target }) => lightRelated(target));
document.addEventListener("focusin", ({ target }) => lightRelated(target));
document.addEventListener("focusout", () => tell(""));
document.addEventListener("scroll", () => tell(""), { passive: true });

// Only the redraw that answers a jump scrolls, so that a live page stays where its reader puts it.
document.addEventListener("submit", ({ target }) => {
  jumpedIn = target.matches("[data-jump]") ? target.closest(".card").id : null;
});
document.addEventListener("swapped", () => {
  if (jumpedIn) document.getElementById(`${jumpedIn}-chosen`)?.scrollIntoView({ block: "nearest" });
  jumpedIn = null;
  if (keyed?.address === location.href) keyed.canvas.querySelectorAll(".stop")[keyed.index]?.classList.add("current");
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") tell("");
  const canvas = event.target.closest?.("[data-zoom] .canvas");
  if (!canvas || event.ctrlKey || event.metaKey || event.altKey) return;
  const press = (name) => canvas.closest(".card").querySelector(`a[href][data-move="${name}"]`)?.click();
  const action = {
    ArrowLeft: () => (event.shiftKey ? press("left") : step(canvas, -1)),
    ArrowRight: () => (event.shiftKey ? press("right") : step(canvas, 1)),
    Enter: () => open(canvas.querySelector(".current")),
    "+": () => press("in"),
    "=": () => press("in"),
    "-": () => press("out"),
    0: () => press("all"),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});
