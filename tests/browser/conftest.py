"""Fixtures: headless Chromium, tabs that fail a test on any console error, and jobs to look at."""

import pytest
from chromium import launch
from playwright.sync_api import expect, sync_playwright
from scenes import Scenes


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        launched = launch(playwright)
        yield launched
        launched.close()


@pytest.fixture
def open_tab(browser, start_service):
    """`open_tab(url, token, allowed=(), **options)`. `allowed` are console errors to expect.

    It asks for `start_service` so that the tabs close before a test's own services stop.
    """
    contexts, errors = [], []

    def opened(url, token, allowed=(), **options):
        options.setdefault("viewport", {"width": 1366, "height": 768})
        contexts.append(browser.new_context(**options))
        contexts[-1].set_default_timeout(60_000)
        tab = contexts[-1].new_page()

        def note(message):
            if message.type == "error" and not any(text in message.text for text in allowed):
                errors.append(f"{tab.url}: {message.text}")

        tab.on("console", note)
        tab.on("pageerror", lambda error: errors.append(f"{tab.url}: {error}"))
        tab.on("dialog", lambda dialog: (errors.append("a script ran"), dialog.dismiss()))
        if token:
            tab.goto(f"{url}/sign-in?token={token}")
        return tab

    yield opened
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def tab(open_tab, service):
    return open_tab(service.url, service.token, base_url=service.url)


@pytest.fixture(scope="session")
def scenes(service, commons):
    return Scenes(service, commons)
