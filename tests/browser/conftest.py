"""Chromium for the console's tests. They run embedded only: a page cannot tell which bus is behind it."""

import contextlib

import pytest

from tests.servers import find_program, missing

_FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)
# Chromium logs an error for every answer of 400 and above, though a refused form is meant to get one.
_REFUSAL = "Failed to load resource: the server responded with a status of 4"


@pytest.fixture(scope="package")
def browser():
    """Closed after this package, since Playwright holds the event loop that asyncio tests need."""
    from playwright.sync_api import sync_playwright

    program = find_program("chromium") or find_program("chromium-browser") or find_program("google-chrome")
    with sync_playwright() as playwright:
        path = program or missing("Chromium", "Debian's chromium, or put another build on PATH")
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


@pytest.fixture
def new_page(browser):
    """Opens a browser of its own on a deployment. Any console error or CSP violation fails the test."""
    errors = []

    def note(message):
        refusal = message.text.startswith(_REFUSAL) and "/static/" not in message.location["url"]
        if message.type == "error" and not refusal:
            errors.append(f"{message.text} ({message.location['url']})")

    with contextlib.ExitStack() as stack:

        def open_page(deployment, token=None, **options):
            if token:
                options["extra_http_headers"] = {"authorization": f"Bearer {token}"}
            context = stack.enter_context(browser.new_context(base_url=deployment.url, **options))
            context.set_default_timeout(15_000)
            context.on("console", note)
            context.on("weberror", lambda error: errors.append(str(error.error)))
            return context.new_page()

        yield open_page
    assert not errors


@pytest.fixture
def page(new_page, firelane):
    """The shared deployment, as its admin."""
    return new_page(firelane, firelane.token)


@pytest.fixture(scope="session")
def axe():
    """`axe(page)` fails on any serious or critical accessibility finding."""
    from axe_playwright_python.sync_playwright import Axe

    def check(page):
        violations = Axe().run(page).response["violations"]
        serious = {
            violation["id"]: [(node["html"], node["failureSummary"]) for node in violation["nodes"][:3]]
            for violation in violations
            if violation["impact"] in ("serious", "critical")
        }
        assert not serious, f"{page.url}: {serious}"

    return check
