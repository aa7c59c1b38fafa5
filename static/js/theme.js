// Runs before the first paint, so that a chosen theme never flashes the other one.

document.documentElement.classList.add("js");
try {
  const theme = localStorage.getItem("gatherboard-theme");
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // Storage can be forbidden; the system's theme then applies.
}
