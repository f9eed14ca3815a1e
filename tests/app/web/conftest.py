import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from browsing import LAPTOP, serving

PATIENCE = 300_000  # milliseconds; a first request may have to compile
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"),
    *("--disable-sync", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
]


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if path is None and not os.environ.get("CI"):
        pytest.skip("install chromium, or name it in CHROMIUM")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=FLAGS) as browser:
        yield browser


@pytest.fixture
def page(browser):
    problems = []
    with browser.new_context(viewport=LAPTOP, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE)
        context.on("console", lambda message: problems.append(message.text))
        context.on("weberror", lambda problem: problems.append(problem.error))
        yield context.new_page()
    # The browser notes each refusal, which the page has explained.
    assert [each for each in problems if "status of 400" not in str(each) and "status of 401" not in str(each)] == []


@pytest.fixture
def address(tmp_path):
    with serving(tmp_path) as address:
        yield address
