"""Fixtures for the console in a real browser; `tests.browsing` has the rest.

def test_something(visit, tmp_path):
    with Served(write_site(tmp_path / "site", ...)) as site:
        page = visit(site, "operator", "/alarms", language="zh", phone=True)
"""

import shutil

import pytest

from tests.browsing import Browsers, chromium


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Debian's chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Fails the test on any request to another address, and on any error in the browser that `visit.allow` did not."""
    browsers = Browsers(browser)
    yield browsers
    browsers.close()
    assert browsers.problems == []
