"""What holds for every request: a limit on its size, and headers that keep pages and pictures to this site."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roundsman.limits import MAX_POSTED_BYTES, MAX_REQUEST_BYTES

HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "SAMEORIGIN", "Referrer-Policy": "same-origin"}
# Each of these knows its caller before it reads the body. FastAPI reads any other's first, even a stranger's.
TAKES_FILES = re.compile(
    r"POST (/api/v1/(upload/\w+|(cameras/[^/]+|points/[^/]+/examples)/pictures)|/_nicegui/client/[^/]+/upload/\d+)"
)


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        takes_files = TAKES_FILES.fullmatch(f"{scope['method']} {scope['path']}")
        limit, received = MAX_POSTED_BYTES if takes_files else MAX_REQUEST_BYTES, 0
        declared = Headers(scope=scope).get("content-length", "")

        async def counted() -> Message:
            nonlocal received
            if not (declared.isdecimal() and int(declared) > limit):
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            size = f"{limit // 2**20} MB" if limit >= 2**20 else f"{limit // 2**10} kB"
            raise HTTPException(413, f"the request is over the limit of {size}")

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if scope["path"].startswith("/api/"):
                    headers.setdefault("Cache-Control", "no-store")
            await send(message)

        return await self._app(scope, counted, marked)
