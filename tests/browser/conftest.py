"""Chromium against a real site. Any console error, page error or breach of the CSP fails the test."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.dashboard import Stage
from tests.harness.site import PASSWORD, Site

AXE = (Path(__file__).parent / "axe" / "axe.min.js").read_text()
#: Chromium logs every 4xx as an error, also a refusal that a page shows on purpose.
REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (400|403|404|409|429)")
PATIENCE_MS = 20_000

expect.set_options(timeout=PATIENCE_MS)


class Visitors:
    """`page = visit(site, "owner@example.com", "/p/acme/servers")`. Keywords are those of Playwright's contexts."""

    def __init__(self, browser):
        self.browser, self.contexts, self.errors, self.tolerated = browser, [], [], []

    def __call__(self, site, email=None, path="/", **options):
        context = self.browser.new_context(base_url=site.url, **{"locale": "en-GB", "timezone_id": "UTC", **options})
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", self._hear)
        context.on("weberror", lambda failure: self.errors.append(str(failure.error)))
        self.contexts.append(context)
        page = context.new_page()
        if email:
            page.goto(f"/accounts/login/?next={path}")
            self.sign_in(page, email)
        else:
            page.goto(path)
        return page

    def sign_in(self, page, email, password=PASSWORD):
        page.locator("[name=login]").fill(email)
        page.locator("[name=password]").fill(password)
        with page.expect_navigation():
            page.locator("[name=password]").press("Enter")

    def tolerate(self, pattern):
        """For a test that breaks the connection on purpose."""
        self.tolerated.append(pattern)

    def unexpected(self):
        return [error for error in self.errors if not any(re.search(allowed, error) for allowed in self.tolerated)]

    def _hear(self, message):
        source = message.location.get("url", "")
        on_purpose = REFUSAL.match(message.text) and not re.search("/static/|favicon|/events/stream", source)
        if message.type == "error" and not on_purpose:
            self.errors.append(f"{message.text} ({source})")


@pytest.fixture(scope="session")
def chromium():
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django would take for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Name it after the site in a test's arguments, so that the pages close before the site does."""
    visitors = Visitors(chromium)
    yield visitors
    errors = visitors.unexpected()
    for context in visitors.contexts:
        context.close()
    assert not errors


@pytest.fixture(scope="session")
def stage(tmp_path_factory):
    """One site for the dashboard's tests, each of which takes a `project` of its own."""
    with Site(tmp_path_factory.mktemp("stage")) as site:
        yield Stage(site)


@pytest.fixture
def project(stage, visit):
    return stage.next_project(visit)


@pytest.fixture
def axe():
    """`axe(page)` fails on anything that axe-core finds serious or critical."""

    def check(page):
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE)
        # Halfway through a change of theme, colours have no contrast.
        page.wait_for_function("() => !document.getAnimations().some(each => each instanceof CSSTransition)")
        violations = page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
        serious = [
            f"{page.url} {violation['id']}: {node['html'][:200]} {node['failureSummary']}"
            for violation in violations
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"][:3]
        ]
        assert not serious, "\n".join(serious)

    return check
