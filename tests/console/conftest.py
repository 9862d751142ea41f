import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.console import Console

OFFLINE = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")

expect.set_options(timeout=20_000)


# Not for the whole session: Playwright keeps an event loop running, which would break other tests' `asyncio.run`.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, "--disable-gpu", "--no-first-run"])


@pytest.fixture
def console(browser, toy_server, collection):
    """Fails the test on any error in the browser's log, broken policy or request to another origin."""
    with browser.new_context() as context:
        console = Console(context.new_page(), toy_server.url, collection)
        yield console
        assert console.faults == []
