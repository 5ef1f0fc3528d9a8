"""Nothing of NiceGUI's but its fixed files is reached without a session: no page, socket or upload."""

import re
from urllib.parse import quote

from nicegui import __version__
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from roundsman.site.site import Site
from roundsman.web.access import SAFE_METHODS, cookie_name, is_same_origin

# Only what NiceGUI has a route for: with any other path it would build a page.
FIXED = re.compile(rf"/_nicegui/{re.escape(__version__)}/(static|components|libraries|esm/[^/]+)/.+")
# Vue compiles its templates in the browser, so scripts cannot be restricted further. Other hosts are ruled out.
POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'; base-uri 'none'"


class Gate:
    """It answers from the headers alone, so a stranger's upload is never read."""

    def __init__(self, site: Site, console: ASGIApp, not_found: ASGIApp) -> None:
        self._site, self._console, self._not_found = site, console, not_found

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = POLICY
            await send(message)

        await (await self._answerer(HTTPConnection(scope)))(scope, receive, marked)

    async def _answerer(self, connection: HTTPConnection) -> ASGIApp:
        path, reads = connection.scope["path"], connection.scope.get("method") in SAFE_METHODS
        if path.startswith("/api/"):
            return self._not_found
        if reads and FIXED.fullmatch(path):
            return self._console
        if ("origin" in connection.headers or not reads) and not is_same_origin(connection):
            return _refusal(connection, 403, "the request did not come from one of the console's own pages")
        token = connection.cookies.get(cookie_name(connection))
        if token and (who := await run_in_threadpool(self._site.users.identify, token)):
            connection.state.who = who
            return self._console
        if reads and not path.startswith("/_nicegui"):
            wanted = quote(path) + (f"?{connection.url.query}" if connection.url.query else "")
            return RedirectResponse("/login" + (f"?next={quote(wanted, safe='')}" if wanted != "/" else ""), 303)
        return _refusal(connection, 401, "sign in first")


def _refusal(connection: HTTPConnection, status: int, words: str) -> ASGIApp:
    return WebSocketClose(1008) if connection.scope["type"] == "websocket" else JSONResponse({"detail": words}, status)
