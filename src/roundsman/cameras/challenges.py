"""A camera's HTTP challenges, and the login that answers the best of them."""

import re
from collections.abc import Generator
from contextlib import suppress

import httpx2

from roundsman.cameras.camera import CameraError

_ITEM = re.compile(r'(?:"[^"]*"|[^,])+')
_OPENS_CHALLENGE = re.compile(r"[\w-]+(\s+[^=\s]|$)")
_EMPTY_OPAQUE = re.compile(r'\bopaque\s*=\s*""', re.IGNORECASE)
_STALE = re.compile(r'\bstale\s*=\s*"?true', re.IGNORECASE)


def challenges_in(headers: httpx2.Headers) -> list[str]:
    """In the camera's order of preference. One header may hold several."""
    found: list[str] = []
    for item in map(str.strip, _ITEM.findall(headers.get("www-authenticate", ""))):
        if _OPENS_CHALLENGE.match(item):
            found.append(item)
        elif found and item:
            found[-1] += f", {item}"
    return found


def is_stale(challenges: list[str]) -> bool:
    """Whether the camera says that the password was right, and only its nonce too old."""
    return any(map(_STALE.search, challenges))


def answering(challenges: list[str], request: httpx2.Request, username: str, password: str) -> httpx2.Auth:
    """Digest if it is offered, so that the password is never sent as it is where it need not be."""
    schemes = [challenge.partition(" ")[0].lower() for challenge in challenges]
    for scheme, challenge in zip(schemes, challenges, strict=True):
        with suppress(httpx2.ProtocolError, NotImplementedError, ValueError):
            if scheme == "digest":
                return Digest(challenge, request, username, password)
    if "digest" in schemes:
        raise CameraError("the camera's Digest challenge is damaged, or of a kind not supported")
    if "basic" not in schemes:
        raise CameraError("the camera asks for a kind of login other than Digest or Basic")
    return httpx2.BasicAuth(username, password)


class Digest(httpx2.Auth):
    """Signs any number of requests under one challenge. Unlike the library alone, it hands back an empty `opaque`."""

    def __init__(self, challenge: str, request: httpx2.Request, username: str, password: str) -> None:
        self._library = httpx2.DigestAuth(username, password)
        self._more = ', opaque=""' if _EMPTY_OPAQUE.search(challenge) else ""
        flow = self._library.auth_flow(asked := httpx2.Request(request.method, request.url))
        next(flow)
        signed = flow.send(httpx2.Response(401, headers={"www-authenticate": challenge}, request=asked))
        self._first = {(asked.method, asked.url): signed.headers["authorization"]}  # a nonce's count begins at 1

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response]:
        signature = self._first.pop((request.method, request.url), None)
        signature = signature or next(self._library.auth_flow(request)).headers["authorization"]
        request.headers["authorization"] = signature + self._more
        yield request
