"""Who is calling: a program with a token, or a browser with a session's cookie."""

from collections.abc import Callable
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import HTTPConnection

from roundsman.site.site import Site
from roundsman.site.users import Identity, Role

SAFE_METHODS = ("GET", "HEAD")

_bearer = HTTPBearer(auto_error=False, description="From `roundsman token create`.")


async def site_of(connection: HTTPConnection) -> Site:
    site: Site = connection.app.state.site
    return site


def cookie_name(connection: HTTPConnection) -> str:
    """Browsers share cookies among a host's ports, so two sites on one machine need two names."""
    return f"roundsman-{(connection.scope.get('server') or ('', 0))[1]}"


def is_same_origin(connection: HTTPConnection) -> bool:
    """Whether one of the site's own pages made the request. A browser sends its cookies for other pages, too."""
    origin, site = connection.headers.get("origin", ""), connection.app.state.site
    own = {connection.headers.get("host"), urlsplit(site.settings.site.url or "").netloc} - {"", None}
    return origin.partition("://")[2] in own


def token_of(request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> str | None:
    if bearer:
        return bearer.credentials
    trusted = request.method in SAFE_METHODS or is_same_origin(request)
    return request.cookies.get(cookie_name(request)) if trusted else None


def needs(role: Role) -> Callable[..., Identity]:
    def identity(
        request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
    ) -> Identity:
        token = token_of(request, bearer)
        known: Identity | None = request.app.state.site.users.identify(token) if token else None
        if known is None:
            raise HTTPException(401, "give a valid token: Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"})
        known.need(role)
        return known

    return identity


viewer = needs(Role.VIEWER)
TheSite = Annotated[Site, Depends(site_of)]
Operator = Annotated[Identity, Depends(needs(Role.OPERATOR))]
Admin = Annotated[Identity, Depends(needs(Role.ADMIN))]
