"""Signing in, and what is kept from those who have not."""

import http.client
import re
import ssl
import subprocess
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx2 as httpx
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


def test_every_page_and_picture_needs_a_session(stranger):
    for page in PAGES:
        answer = stranger.get(re.sub(r"\{.*?\}", "1", page.path))
        assert (answer.status_code, answer.headers["location"][:6]) == (303, "/login"), page.path
    for path in ("/pictures/plan", "/pictures/live/p", "/pictures/results/1", "/_nicegui_ws/socket.io/?EIO=4"):
        assert stranger.get(path).status_code == 401, path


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
