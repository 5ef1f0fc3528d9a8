"""The console in Debian's Chromium, for tests and benchmarks."""

import re
import shutil
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from roundsman.site.sitefile import read_settings
from roundsman.site.store import Store
from roundsman.site.users import Role, Users

PATIENCE_MS = 60_000
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 390, "height": 844}
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    path = shutil.which("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=OFFLINE) as browser:
        yield browser


@contextmanager
def users_of(site):
    with closing(Store(site.folder, read_settings(site.folder).storage)) as store:
        yield Users(store)


def connected(page):
    """Waits until the page hears from the server."""
    page.wait_for_function("window.did_handshake === true")
    return page


class Browsers:
    """Call it for a page in a browser of its own. The person's name is that of their role; no role is a stranger."""

    def __init__(self, browser):
        self._browser, self._contexts, self._seen, self._allowed = browser, [], [], []

    def __call__(self, site, role="admin", path="/", *, language=None, phone=False):
        context = self._browser.new_context(
            base_url=site.url, viewport=PHONE if phone else DESKTOP, has_touch=phone, ignore_https_errors=True
        )
        self._contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        own, cookies = urlsplit(site.url), {"roundsman-language": language}
        if role:
            with users_of(site) as users:
                cookies[f"roundsman-{own.port}"] = users.create_token(role, Role(role), "session")
        context.add_cookies([{"name": k, "value": v, "url": site.url} for k, v in cookies.items() if v])

        def check(url):
            if not url.startswith(("data:", "blob:")) and urlsplit(url).netloc != own.netloc:
                self._seen.append(f"a request to {url}")

        def hear(said):
            """A page outlives its server at the end of a test, and then rightly fails to reach it."""
            gone = site.http.is_closed and re.search("net::ERR_|WebSocket", said.text)
            if said.type == "error" and not gone:
                self._seen.append(f"{said.text} {said.location.get('url')}")

        context.on("request", lambda request: check(request.url))
        context.on("weberror", lambda failure: self._seen.append(str(failure.error)))
        context.on("console", hear)
        page = context.new_page()
        page.on("websocket", lambda socket: check(socket.url))
        if path is not None:
            page.goto(path)
        return connected(page) if role and path is not None else page

    def allow(self, pattern):
        """An error that the test brings about, such as "status of 403"."""
        self._allowed.append(pattern)

    @property
    def problems(self):
        return [each for each in self._seen if not any(re.search(pattern, each) for pattern in self._allowed)]

    def close(self):
        while self._contexts:
            self._contexts.pop().close()
