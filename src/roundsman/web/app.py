"""A site's web application."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from roundsman.errors import BusyError, NotFoundError, RoundsmanError
from roundsman.site.site import Site
from roundsman.site.users import ForbiddenError, ThrottledError
from roundsman.web import api
from roundsman.web.guard import Guard

STATUSES = {ForbiddenError: 403, NotFoundError: 404, ThrottledError: 429, BusyError: 503, RoundsmanError: 400}


def create_app(site: Site) -> FastAPI:
    """The API alone. FastAPI's own documentation pages are left out, as they load from the internet."""
    app = FastAPI(title="Roundsman", version=version("roundsman"), docs_url=None, redoc_url=None)
    app.state.site = site
    app.add_middleware(Guard)
    app.add_exception_handler(RoundsmanError, _refused)
    app.add_exception_handler(RequestValidationError, _malformed)
    api.add_routes(app)
    return app


async def _refused(_: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
    wait = {"Retry-After": str(getattr(error, "wait_s", 1))} if status in (429, 503) else None
    return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, status, wait)


async def _malformed(_: Request, error: Exception) -> JSONResponse:
    """One line, like every other error, and without the input, which may be a password."""
    assert isinstance(error, RequestValidationError)
    causes = (f"{'.'.join(map(str, e['loc']))}: {e['msg'].removeprefix('Value error, ')}" for e in error.errors())
    return JSONResponse({"detail": "; ".join(causes).encode(errors="replace").decode()}, 422)
