"""Signing in and out. These are plain forms, as NiceGUI's socket is only for those who have signed in."""

import re
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from roundsman.errors import RoundsmanError
from roundsman.site.site import Site
from roundsman.site.users import SESSION_S, ForbiddenError, Role, ThrottledError
from roundsman.web.access import TheSite, cookie_name, is_same_origin
from roundsman.web.console.words import LANGUAGES, TAGS, Words, message

STATIC = Path(__file__).parent / "static"
LANGUAGE_COOKIE = "roundsman-language"
COOKIE_S = 400 * 86400  # the most that browsers allow; it is the session that expires
LINK_S = 86400.0
FIRST_ADMIN = "the first admin's link"  # the name in such a link, which is good for nothing else
USED_UP = message("This link has been used already, or is too old.")

router = APIRouter(include_in_schema=False)
_templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
Typed = Annotated[str, Form()]


def first_admin_link(site: Site, url: str) -> str | None:
    """For a site with no users, an address at which to create the first."""
    if site.users.listed():
        return None
    return f"{url}/welcome?link={site.users.create_token(FIRST_ADMIN, Role.ADMIN, 'link', LINK_S)}"


def login_link(site: Site, url: str, name: str, role: Role) -> str:
    """An address that signs in whoever opens it first."""
    return f"{url}/enter?link={site.users.create_token(name, role, 'link', LINK_S)}"


def words_for(site: Site, request: Request) -> Words:
    chosen = request.cookies.get(LANGUAGE_COOKIE, "")
    return Words(chosen if chosen in LANGUAGES else site.settings.site.language, site.settings.site.zone)


@cache
def static_path(name: str) -> str:
    """It changes with the file, so that no browser keeps an old one."""
    return f"/static/{name}?v={sha256((STATIC / name).read_bytes()).hexdigest()[:8]}"


def _from_own_page(request: Request) -> None:
    if not is_same_origin(request):
        raise ForbiddenError("the request did not come from one of the console's own pages")


@router.get("/login")
def login_form(request: Request) -> Response:
    return _form(request)


@router.post("/login", dependencies=[Depends(_from_own_page)])
def log_in(site: TheSite, request: Request, name: Typed = "", password: Typed = "", next: str = "/") -> Response:
    t = words_for(site, request).t
    try:
        token = site.users.log_in(name, password, request.client.host if request.client else "")
    except ThrottledError as error:
        return _form(request, t("Too many wrong passwords. Try again in {n} s.", n=error.wait_s), 429, name=name)
    if token is None:
        return _form(request, t("The name or the password is wrong."), 401, name=name)
    return _signed_in(request, token, next)


@router.post("/logout", dependencies=[Depends(_from_own_page)])
def log_out(site: TheSite, request: Request) -> Response:
    site.users.log_out(request.cookies.get(cookie_name(request), ""))
    answer = RedirectResponse("/login", 303)
    answer.delete_cookie(cookie_name(request))
    return answer


@router.get("/enter")
def enter(site: TheSite, request: Request, link: str = "", next: str = "/") -> Response:
    who = site.users.redeem(link)
    if who and who.name != FIRST_ADMIN:
        return _signed_in(request, site.users.create_token(who.name, who.role, "session", SESSION_S), next)
    if site.users.identify(request.cookies.get(cookie_name(request), "")):
        return RedirectResponse(_own_path(next), 303)
    return _form(request, words_for(site, request).t(USED_UP), 401)


@router.get("/welcome")
def welcome_form(site: TheSite, request: Request, link: str = "") -> Response:
    return RedirectResponse("/", 303) if site.users.listed() else _form(request, link=link)


@router.post("/welcome", dependencies=[Depends(_from_own_page)])
def add_first_admin(
    site: TheSite, request: Request, link: Typed = "", name: Typed = "", password: Typed = "", again: Typed = ""
) -> Response:
    words = words_for(site, request)
    if password != again:
        return _form(request, words.t("The two passwords differ."), 400, link=link, name=name)
    if site.users.listed() or (holder := site.users.redeem(link)) is None or holder.name != FIRST_ADMIN:
        return _form(request, words.t(USED_UP), 401)
    try:
        admin = site.users.add(name, password, Role.ADMIN, FIRST_ADMIN)
    except RoundsmanError as error:  # a short password must not cost the link
        another = site.users.create_token(FIRST_ADMIN, Role.ADMIN, "link", LINK_S)
        return _form(request, words.said(str(error)), 400, link=another, name=name)
    return _signed_in(request, site.users.create_token(admin.name, admin.role, "session", SESSION_S, user=admin.name))


@router.get("/language/{code}")
def choose_language(code: str, next: str = "/") -> Response:
    answer = RedirectResponse(_own_path(next), 303)
    if code in LANGUAGES:
        answer.set_cookie(LANGUAGE_COOKIE, code, 365 * 86400, httponly=True)
    return answer


def _own_path(wanted: str) -> str:
    """Browsers take `//host` and `/\\host` for another site, and drop tabs and line breaks before they look."""
    return wanted if re.fullmatch(r"/(?!/)[^\\]*", wanted) and wanted.isprintable() else "/"


def _signed_in(request: Request, token: str, wanted: str = "/") -> Response:
    answer = RedirectResponse(_own_path(wanted), 303)
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    # Lax, so that the link in a notification opens its alarm.
    answer.set_cookie(cookie_name(request), token, COOKIE_S, secure=secure, httponly=True, samesite="lax")
    return answer


def _form(
    request: Request, problem: str = "", status: int = 200, *, link: str | None = None, name: str = ""
) -> Response:
    """With a `link`, the form for the first admin."""
    site: Site = request.app.state.site
    words, wanted = words_for(site, request), quote(_own_path(request.query_params.get("next", "/")), safe="")
    here = f"/login?next={wanted}" if link is None else f"/welcome?link={quote(link, safe='')}"
    page = _templates.get_template("login.html").render(
        {"t": words.t, "tag": TAGS[words.language], "site": site.settings.site.name, "static": static_path},
        others={code: own for code, own in LANGUAGES.items() if code != words.language},
        here=here,
        back=quote(here, safe=""),
        link=link,
        name=name,
        problem=problem,
        simulated=request.app.state.simulated,
        no_users=link is None and not site.users.listed(),
    )
    return HTMLResponse(page, status, {"Cache-Control": "no-store"})
