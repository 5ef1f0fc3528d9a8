"""Importing, commissioning, trying a picture, users, and who may do which."""

import re

import pytest
from playwright.sync_api import expect

from roundsman.demo.cameras import CameraServer
from roundsman.site.sitefile import read_settings, read_text
from roundsman.site.users import Role
from roundsman.web.console.pages import PAGES
from tests.browsing import connected, users_of
from tests.served import Served, eventually, login, write_site
from tests.teaching import EAGER, TAUGHT_MS, click, drop, marked, press, taught, upload

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def site(tmp_path_factory, dial):
    with CameraServer() as cameras:
        pump = cameras.add("pump", dial.at(7))
        point = {"camera": "pump", "model": dial.model, "location": MARKUP, "every": "1s", "alarm": {"above": 6}}
        folder = tmp_path_factory.mktemp("pages") / "site"
        write_site(folder, cameras={"pump": login(pump)}, points={"p": point | {"trial": True}})
        with Served(folder, env=EAGER) as site:
            site.pump = pump
            yield site
    assert "Traceback" not in site.log.read_text()


def test_only_an_admin_sets_up(site, visit):
    visit.allow("status of 403")
    text, api = read_text(site.folder), site.http.get(f"{site.url}/openapi.json").json()["paths"]
    changes = [
        (method, re.sub(r"\{\w+\}", "p", path.replace("{id}", "1")))
        for path, methods in api.items()
        for method, about in methods.items()
        if method != "get" and {"teaching", "commissioning"} & set(about["tags"])
    ]
    assert len(changes) > 12
    for role in (Role.VIEWER, Role.OPERATOR):
        page = visit(site, role.value, "/points/p")
        expect(page.get_by_role("link", name=re.compile("Set-up|Teach again|Users"))).to_have_count(0)
        for path in (each.path for each in PAGES if each.path.startswith(("/setup", "/users"))):
            answer = page.request.get(path.replace("camera/{name}", "camera/pump").replace("{name}", "p"))
            assert (answer.status, site.pump.url in answer.text()) == (403, False), path
        for method, path in changes:
            answer = page.request.fetch(path, method=method, headers={"Origin": site.url})
            assert (answer.status == 403) != (role is Role.OPERATOR and path.endswith(("/wrong", "/try"))), path
    assert read_text(site.folder) == text


def test_a_table_is_previewed_and_imported(site, visit):
    pump = site.pump
    rows = [
        "Kamera-Liste;;;;;;",
        "Camera;Address;User;Password;Point;Kind;Location",
        f"inlet;{pump.url};{pump.username};{pump.password};inlet;gauge;{MARKUP}",
        f"bad;ftp://192.0.2.1/x;u;{pump.password};bad;leak;Hall",
    ]
    page, text = visit(site, "admin", "/setup/import"), read_text(site.folder)
    drop(page, ("list.csv", "\r\n".join(rows).encode("utf-16")))
    expect(page.get_by_role("row", name=re.compile("^4 Refused"))).to_contain_text("address begins with")
    expect(page.get_by_role("row", name=re.compile("^3 New"))).to_contain_text(MARKUP)
    assert (read_text(site.folder), pump.password in page.content()) == (text, False)
    press(page, "Import")
    page.wait_for_url("/setup")
    row = connected(page).get_by_role("row", name=re.compile("^inlet.*Gauge"))
    expect(row).to_contain_text("Not taught yet")
    click(page, "checkbox", "inlet")
    press(page, "Gather over 24 hours")
    expect(row).to_contain_text(re.compile("[12] of 36 frames"))  # the clock may begin another turn
    site.http.put("/points/inlet/lesson", json=marked()).raise_for_status()
    press(page, "Teach")
    expect(row).to_contain_text("On trial", timeout=TAUGHT_MS)
    press(page, "Switch on")
    eventually(lambda: not read_settings(site.folder).points["inlet"].trial)

    page.goto("/setup/point/inlet/job")
    press(connected(page), "Remove")
    press(page.get_by_role("dialog"), "Remove")
    page.wait_for_url("/setup")
    assert list(read_settings(site.folder).points) == ["p"]


def test_a_model_that_would_miss_a_confirmed_fault_needs_a_second_yes(site, visit, dial):
    page = visit(site, "admin", "/setup")
    expect(page.get_by_role("row", name=re.compile("Would have alarmed: 1"))).to_contain_text(MARKUP)
    press(page, "Real")
    expect(page.get_by_text("Confirmed as real")).to_be_visible()
    upload(site, "p", dial.at(4)[0])
    site.http.put("/points/p/lesson", json=marked(0.5)).raise_for_status()
    page.goto("/setup/point/p/teach")
    expect(page.get_by_text("taught elsewhere, from 3 pictures")).to_be_visible()
    taught(site, "p")
    press(connected(page), "Compare and switch")
    expect(page.get_by_role("dialog")).to_contain_text("It would miss 1 of 1 confirmed faults.")
    expect(page.get_by_role("button", name="Switch", exact=True)).to_be_disabled()
    assert read_settings(site.folder).points["p"].model == dial.model
    page.get_by_role("checkbox", name="all the same").click()
    press(page, "Switch")
    eventually(lambda: read_settings(site.folder).points["p"].model == "models/p-v2.rmodel")
    site.post("/points/p/versions/1/use")


def test_an_operator_tries_a_picture_and_marks_a_result(site, visit, dial):
    page = visit(site, "operator", "/try", phone=True)
    press(page, "A thermal file")
    table = "\n".join(
        ",".join(str(80 if 8 < x < 20 > y > 8 else 20 + (x + y) % 3 / 9) for x in range(40)) for y in range(30)
    )
    drop(page, (f"{MARKUP}.csv", table.encode()))
    expect(page.locator(".figure")).to_contain_text("80 °C")
    expect(page.get_by_role("heading", level=2).last).to_contain_text("<img src=x")
    drop(page, ("dial.jpg", dial.at(4)[0]))
    expect(page.locator(".beside .badge")).to_have_text("Unknown")
    press(page, "A point's model")
    expect(page.locator(".figure")).to_contain_text(re.compile(r"(3\.9|4\.0).*bar"))

    site.pump.pictures = dial.at(5)
    kept = eventually(lambda: [r for r in site.items("/points/p/results", verdict="pass") if has_picture(site, r)])
    page.goto(f"/results/{kept[0]['id']}")
    press(connected(page), "Mark as wrong")
    press(page, "A fault")
    press(page, "Save")
    eventually(
        lambda: [
            e for e in site.items("/points/p/examples") if (e["origin"], e["result_id"]) == ("faulty", kept[0]["id"])
        ]
    )


def has_picture(site, result):
    return site.http.get(f"/results/{result['id']}/picture", params={"longest": 32}).is_success


def test_users_and_tokens(site, visit):
    page = visit(site, "admin", "/users")
    press(page, "Add a user")
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("Password").fill("correct horse")
    press(page, "Save")
    row = page.get_by_role("row").filter(has_text=MARKUP)
    expect(row).to_contain_text("Operator")
    press(row, "Change")
    page.get_by_label("Role").last.click()
    click(page, "option", "Viewer")
    press(page, "Save")
    expect(row).to_contain_text("Viewer")
    with users_of(site) as users:
        assert users.log_in(MARKUP, "correct horse", "here")
    expect(page.get_by_role("dialog")).to_have_count(0)

    press(page, "Create a token")
    page.get_by_label("Name").fill("gateway")
    press(page, "Create")
    bearer = {"Authorization": f"Bearer {page.locator('.token').inner_text()}"}
    press(page, "Close")
    assert site.http.get("/points", headers=bearer).status_code == 200
    press(page.get_by_role("row", name="gateway"), "Revoke")
    press(page.get_by_role("dialog"), "Revoke")
    eventually(lambda: site.http.get("/points", headers=bearer).status_code == 401)
