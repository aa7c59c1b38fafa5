"""Starts the system's Chromium, headless and without its background traffic."""

import shutil

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def launch(playwright):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH. `make test` installs it."
    return playwright.chromium.launch(executable_path=chromium, args=FLAGS)
