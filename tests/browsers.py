"""A real Chromium, for the tests of pages."""

import contextlib

from playwright.sync_api import Error, sync_playwright

from tests import support

# The pages are written for current browsers.
OLDEST_CHROMIUM = 123
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextlib.contextmanager
def chromium():
    flags = ["--no-first-run", *(f"--disable-{each}" for each in QUIET)]
    program = support.require("chromium")
    with sync_playwright() as playwright:
        try:
            made = playwright.chromium.launch(executable_path=program, args=flags, timeout=60_000)
        except Error as error:
            support.cannot_run(f"needs a Chromium that Playwright can start: {error.message.splitlines()[0]}")
        with made:
            if int(made.version.partition(".")[0]) < OLDEST_CHROMIUM:
                support.cannot_run(f"needs Chromium {OLDEST_CHROMIUM} or later, not {made.version}")
            yield made
