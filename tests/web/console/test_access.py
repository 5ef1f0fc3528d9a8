"""Signing in, and what is kept from those who have not."""

import http.client
import json
import re
import ssl
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx2 as httpx
import nicegui
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from roundsman.site.users import Role
from roundsman.web.console.login import FIRST_ADMIN, login_link
from roundsman.web.console.pages import PAGES
from tests.browsing import connected, users_of
from tests.served import Served, write_site

PASSWORD = "a long password"
OPEN = {
    *("/healthz", "/openapi.json", "/login", "/welcome", "/language/{code}", "/static", "/_nicegui/V/static"),
    *("/_nicegui/V/libraries/{key:path}", "/_nicegui/V/components/{key:path}", "/_nicegui/V/esm/{key}/{path:path}"),
}
# In a process of its own, as a process can have only one console.
LIST_ROUTES = """
import json, pathlib, sys, fastapi.routing, nicegui
from roundsman.site.site import Site
from roundsman.web.app import create_app
from roundsman.web.console import add_console

add_console(app := create_app(site := Site(pathlib.Path(sys.argv[1]))), site)
routes = fastapi.routing.iter_route_contexts([*app.routes, *nicegui.app.routes])
print(json.dumps([(route.path, sorted(route.methods or ())) for route in routes]))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Served(write_site(tmp_path_factory.mktemp("access") / "site"))
    with users_of(site) as users:
        for name in ("wei", "guessed"):
            users.add(name, PASSWORD, Role.OPERATOR, "test")
    with site:
        yield site
    assert "Traceback" not in site.log.read_text()


@pytest.fixture
def stranger(site):
    with httpx.Client(base_url=site.url, headers={"Origin": site.url}, trust_env=False, timeout=60) as client:
        yield client


def cookie(site, role=Role.ADMIN):
    with users_of(site) as users:
        return f"roundsman-{urlsplit(site.url).port}={users.create_token('somebody', role, 'session')}"


def test_every_registered_route_needs_a_session_but_those_known_to_be_open(site, stranger):
    listing = subprocess.run([sys.executable, "-c", LIST_ROUTES, site.folder], capture_output=True, check=True)
    routes, answered = json.loads(listing.stdout), set()
    assert {page.path for page in PAGES} | {"/pictures/plan", "/api/v1/points", "/_nicegui_ws"} <= dict(routes).keys()
    for path, methods in routes:
        for method in methods or ["GET", "POST"]:  # of a mount
            answer = stranger.request(method, re.sub(r"\{.*?\}", "1", path if methods else f"{path}/1"))
            assert not answer.is_server_error, path
            if not (answer.status_code == 401 or answer.headers.get("location", "").startswith("/login")):
                answered.add(path.replace(nicegui.__version__, "V"))
    assert answered == OPEN


def test_a_fixed_file_s_path_leads_to_nothing_else(site):
    fixed = f"/_nicegui/{nicegui.__version__}"
    statuses = dict.fromkeys(("/static/../login.html", "/static/%2e%2e/login.py", f"{fixed}/static/../../../"), 404)
    for path, status in (statuses | {f"{fixed}/esm/a": 401, f"{fixed}/components/a%0Ab": 401}).items():
        with closing(http.client.HTTPConnection(urlsplit(site.url).netloc, timeout=60)) as connection:
            connection.request("GET", path)
            assert connection.getresponse().status == status, path


def test_a_page_needs_its_role(site, stranger):
    viewer = {"Cookie": cookie(site, Role.VIEWER)}
    for page in (page for page in PAGES if "{" not in page.path):
        wanted = 200 if page.role is Role.VIEWER else 403
        assert stranger.get(page.path, headers=viewer).status_code == wanted, page.path


@pytest.mark.parametrize(
    ("path", "status"),
    [
        *((path, 404) for path in ("/nothing", "/alarms/9", "/alarms/x", f"/results/{'9' * 30}", "/points/none")),
        ("/report?area=none", 404),
        *((f"/report?{query}", 400) for query in ("day=tomorrow", "day=0001-01-01", "shift=9")),
        ("/search?serial=%00%ff", 200),
    ],
)
def test_a_wrong_address_is_told_in_words(site, stranger, path, status):
    answer = stranger.get(path, headers={"Cookie": cookie(site)})
    assert (answer.status_code, answer.headers["content-type"][:9]) == (status, "text/html")


def test_the_socket_needs_a_session_and_the_site_s_own_origin(site):
    def opens(origin, **headers):
        address = f"ws{site.url[4:]}/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
        try:
            with connect(address, origin=origin, additional_headers=headers, proxy=None, open_timeout=60):
                return True
        except InvalidStatus:
            return False

    assert opens(site.url, Cookie=cookie(site))
    assert not opens(site.url)
    assert not opens("http://127.0.0.1:1", Cookie=cookie(site))
    assert not opens(None, Cookie=cookie(site))


def test_an_upload_is_refused_before_its_body_is_sent(site):
    for headers, status in (
        ({"Origin": site.url}, 401),
        ({"Origin": "http://127.0.0.1:1", "Cookie": cookie(site)}, 403),
    ):
        with closing(http.client.HTTPConnection(urlsplit(site.url).netloc, timeout=60)) as connection:
            connection.request("POST", "/_nicegui/client/a/upload/1", headers=headers | {"Content-Length": "9000000"})
            assert connection.getresponse().status == status


@pytest.mark.parametrize("wanted", ["//127.0.0.1:1", "/\\127.0.0.1:1", "/\t/127.0.0.1:1", "http://127.0.0.1:1", ""])
def test_nobody_is_sent_on_to_another_site(stranger, wanted):
    form = {"name": "wei", "password": PASSWORD}
    assert stranger.post("/login", params={"next": wanted}, data=form).headers["location"] == "/"
    assert stranger.get("/language/zh", params={"next": wanted}).headers["location"] == "/"


def test_another_site_s_form_signs_nobody_in(stranger):
    answer = stranger.post(
        "/login", data={"name": "wei", "password": PASSWORD}, headers={"Origin": "http://127.0.0.1:1"}
    )
    assert (answer.status_code, "set-cookie" in answer.headers) == (403, False)


def test_a_link_signs_in_once(site, stranger):
    with users_of(site) as users:
        link = login_link(SimpleNamespace(users=users), site.url, "guest", Role.VIEWER)
        welcome = users.create_token(FIRST_ADMIN, Role.ADMIN, "link")
    assert stranger.get("/enter", params={"link": welcome}).status_code == 401
    assert stranger.get(link, follow_redirects=True).url.path == "/"
    assert stranger.get(link).status_code == 303  # its holder is still signed in
    stranger.cookies.clear()
    assert stranger.get(link).status_code == 401


def test_signing_in_and_out(site, visit):
    visit.allow("status of 401")
    page = visit(site, None, "/journal?day=2026-01-02")
    page.get_by_label("Name").fill("Wei")
    for password in ("wrong password", PASSWORD):
        expect(page.get_by_role("alert")).to_have_count(int(password == PASSWORD))
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
    expect(page).to_have_url(f"{site.url}/journal?day=2026-01-02")
    [session] = page.context.cookies()
    assert (session["httpOnly"], session["sameSite"], session["secure"]) == (True, "Lax", False)
    connected(page).get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()
    with users_of(site) as users:
        assert users.identify(session["value"]) is None


def test_guessing_is_told_to_wait(stranger):
    """Last, as this address must now wait."""
    answers = [stranger.post("/login", data={"name": "guessed", "password": f"guess {n}"}) for n in range(9)]
    assert answers[0].status_code == 401
    assert any(each.status_code == 429 and "Try again in" in each.text for each in answers)


def test_the_first_admin_over_tls(tmp_path, monkeypatch):
    certificate, key, empty = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "working"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site -addext"
    names = ["subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    empty.mkdir()
    monkeypatch.chdir(empty)
    trust = ssl.create_default_context(cafile=certificate)
    with (
        Served(write_site(tmp_path / "site"), "--tls-cert", certificate, "--tls-key", key) as site,
        httpx.Client(
            base_url=site.url, headers={"Origin": site.url}, verify=trust, trust_env=False, timeout=60
        ) as client,
    ):

        def create(form, password):
            link = re.search(r'name="link" value="(.*?)"', form.text)[1]
            return client.post("/welcome", data={"link": link, "name": "Ana", "password": password, "again": password})

        assert create(client.get("/welcome?link=guessed"), PASSWORD).status_code == 401
        retry = create(client.get(site.process.stdout.readline().split()[-1]), "short")
        assert "a password has from 8" in retry.text
        assert "; Secure" in create(retry, PASSWORD).headers["set-cookie"]
        assert client.get("/").status_code == 200
        assert create(retry, PASSWORD).status_code == 401
        with users_of(site) as users:
            assert [(each.name, each.role) for each in users.listed()] == [("ana", "admin")]
    assert list(empty.iterdir()) == []
