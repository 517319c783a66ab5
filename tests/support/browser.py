"""A real Chromium on a live server."""

import re
import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from django.db import connections
from playwright.sync_api import sync_playwright

from tests.support.servers import unavailable

PHONE = {"viewport": {"width": 320, "height": 640}}
LONG_NAME = "Константинопольская-Преображенская Апполинария Вениаминовна"

_PROGRAMS = ("chromium-headless-shell", "chromium", "google-chrome")  # The first is the quickest.
# No other host can be reached. Playwright's routes would do that too, but turn the cache off.
_OPTIONS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"]
_AXE = Axe().axe_script
# Only this much of axe's report is sent back, since Playwright is slow to copy large values.
_VIOLATIONS = """async (options) => (await axe.run({resultTypes: ["violations"], ...options}))
    .violations.map((each) => [each.id, each.nodes[0].html.slice(0, 120)])"""
_SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, summary, input, select")]
    .filter((each) => each.checkVisibility() && !each.matches(".select2-hidden-accessible"))
    .filter((each) => Math.min(each.offsetWidth, each.offsetHeight) < 24)
    .map((each) => each.outerHTML.slice(0, 120))"""
_LOOKS = """() => {
    const look = (each) => each ? [look(each.parentElement), each.tagName, each.className] + "" : ""
    return [...new Set([...document.body.querySelectorAll("*")]
        .filter((each) => each.checkVisibility() && !each.closest("svg")).map(look))]
}"""
_SPILT = """() => [...document.querySelectorAll(".card, .pin-panel:not(.pin-columns), td")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1)
    .map((each) => "It spills: " + each.outerHTML.slice(0, 120))"""


@contextmanager
def _playwright():
    """While its event loop runs, Django uses another connection, which no fixture looks after."""
    with sync_playwright() as playwright:
        try:
            yield playwright
        finally:
            connections.close_all()


@contextmanager
def chromium(url):
    """Yields a function that opens a path. A script error or a request to another host fails."""
    if not (program := next(filter(None, map(shutil.which, _PROGRAMS)), None)):
        unavailable(f"None of these is installed: {', '.join(_PROGRAMS)}.")
    problems = []
    with _playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OPTIONS)

        def guard(request):
            if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:")):
                problems.append(request.url)

        def open_page(path, *, session=None, **options):
            context = browser.new_context(base_url=url, **{"locale": "en", **options})
            context.add_cookies(
                [
                    {"name": name, "value": cookie.value, "url": url}
                    for name, cookie in (session.cookies if session else {}).items()
                ]
            )
            context.on("request", guard)
            context.set_default_timeout(15_000)
            page = context.new_page()
            page.on("pageerror", lambda error: problems.append(error))
            page.goto(path)
            return page

        yield open_page
        browser.close()
    assert problems == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=re.compile(rf"(^|\s){name}\s*$")).first.click()


def press_twice(page, name):
    """100 ms apart, over a line so slow that the first answer has not come: both are sent."""
    page.get_by_role("button", name=name, exact=True).wait_for()
    page.wait_for_load_state()
    link = page.context.new_cdp_session(page)
    link.send("Network.enable")
    slow = {"offline": False, "latency": 200, "downloadThroughput": -1, "uploadThroughput": -1}
    link.send("Network.emulateNetworkConditions", slow)
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    with page.expect_event("load"):
        page.get_by_role("button", name=name, exact=True).evaluate(
            "(button) => { button.click(); setTimeout(() => button.click(), 100) }"
        )
    link.send("Network.emulateNetworkConditions", {**slow, "latency": 0})
    return len(sent)


def obstacles(page, looks=None):
    """What axe finds, light or dark; targets under 24 px; and whatever overflows.

    Pass the same set as `looks` for many pages, and contrast is not measured again on a page
    whose every text has the styling of one that has been measured.
    """
    page.wait_for_load_state()
    found = page.evaluate(_SMALL_TARGETS) + page.evaluate(_SPILT)
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        found.append("It scrolls sideways.")
    page.evaluate(_AXE)
    passes = {"light": {}, "dark": {"runOnly": ["color-contrast"]}}
    if looks is not None:
        if (here := set(page.evaluate(_LOOKS))) <= looks:
            passes = {"light": {"rules": {"color-contrast": {"enabled": False}}}}
        looks |= here
    for scheme, options in passes.items():
        page.emulate_media(color_scheme=scheme)
        found += [(scheme, *each) for each in page.evaluate(_VIOLATIONS, options)]
    return found
