"""The operator's pages, on one site whose gauges are given their pictures by the tests."""

import io
import re
import signal
import time
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from PIL import Image
from playwright.sync_api import expect

from roundsman.demo.cameras import CameraServer
from roundsman.records import Record
from roundsman.result import Result, Verdict
from roundsman.site.sitefile import read_settings
from roundsman.site.store import Store
from roundsman.site.store.results import write_results
from tests.browsing import connected, users_of
from tests.outputs.counterparts import Receiver
from tests.served import Served, eventually, login, write_site

MARKUP = "<img src=x onerror=document.title='run'>{{7*7}}${1}`</script>"
ZONE = "Asia/Kathmandu"  # no browser here is in it
DAY_S, SPIKE_BAR = 86400, 9.5
CHART = "getElement(document.querySelector('.trend')).chart"


def write_month(folder):
    """Readings every ten minutes, and one spike a day and a half ago."""
    times = [time.time() - 600 * n for n in range(4000, 0, -1)]
    results = [Result(Verdict.PASS, value=SPIKE_BAR if n == 4000 - 216 else 4.0, unit="bar") for n in range(4000)]
    with closing(Store(folder)) as store, store.write() as connection:
        write_results(connection, [Record(n + 1, "old", times[n], results[n]) for n in range(4000)])


@pytest.fixture(scope="module")
def served(tmp_path_factory, dial, steel):
    (receiver := Receiver()).start()
    with CameraServer() as cameras:
        gauge = {"model": dial.model, "alarm": {"above": 6, "priority": "high"}}
        points = {
            "steam": gauge | {"location": "Boiler house, header", "every": "1s"},
            "pump": gauge | {"location": "Hall A, pump 3"},
            "odd": gauge | {"location": MARKUP},
            "old": gauge | {"location": "Hall A, main", "trial": True},
            "strip": {"models": {"thin": str(steel / "steel.rmodel")}, "location": "Mill", "alarm": {"fails": 99}},
        }
        steam = cameras.add("steam", dial.at(4))
        folder = write_site(
            tmp_path_factory.mktemp("operating") / "site",
            site={"name": f"Works {MARKUP}", "timezone": ZONE, "shifts": [f"{datetime.now(ZoneInfo(ZONE)):%H:%M}"]},
            cameras={name: {"url": "posted"} for name in points} | {"steam": login(steam, frozen_after="1h")},
            points={name: point | {"camera": name} for name, point in points.items()},
            outputs={"hook": {"kind": "webhook", "url": receiver.url, "points": ["old"]}},
        )
        write_month(folder)
        with Served(folder) as site:
            site.steam, site.receiver = steam, receiver
            site.show = lambda name, bar: site.http.post(f"/cameras/{name}/pictures", content=dial.at(bar)[0]).json()
            yield site
    receiver.stop()
    assert "Traceback" not in site.log.read_text()


@pytest.fixture
def site(served):
    """With every gauge normal, and no alarm or permit."""
    served.steam.fault = None
    served.point_once("steam", quality="good")
    for name in ("pump", "odd"):
        served.show(name, 4)
    for alarm in served.items("/alarms", open=True):
        served.post(f"/alarms/{alarm['id']}/{'unshelve' if alarm['state'] == 'shelved' else 'acknowledge'}")
    for permit in served.items("/suppressions"):
        served.http.delete(f"/permits/{permit['permit_id']}")
    return served


def raised(site, name="pump"):
    site.show(name, 7)
    return f"/alarms/{site.alarms(point=name, open=True)[0]['id']}"


def button(page, name):
    return page.locator(".page, .q-dialog").get_by_role("button", name=name, exact=True).last


def tile(page, name):
    return page.locator(f".tile[href='/points/{name}']")


def shown(picture):
    expect(picture).to_be_visible()
    return eventually(lambda: picture.evaluate("each => each.naturalWidth"))


def test_an_alarm_from_raising_to_each_answer_on_a_phone(site, visit):
    page = visit(site, "operator", "/journal", phone=True)
    banner = page.locator(".banner")
    expect(banner).to_contain_text("No alarms")
    path = raised(site)
    expect(banner).to_contain_text(re.compile(r"High · Hall A, pump 3 [\d.]+ bar is above 6 bar"))
    banner.get_by_role("alert").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Hall A, pump 3")
    assert shown(page.get_by_alt_text("What raised it")) and shown(page.get_by_alt_text("Last good picture"))  # noqa: PT018
    assert page.request.get(page.get_by_role("link", name="Evidence").get_attribute("href")).ok
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    connected(page).get_by_label("Note (optional)").fill("On my way")
    for name, said in (
        ("Acknowledge", "On my way"),
        ("Confirm: it is real", "as real"),
        ("Reject: it is false", "as false"),
    ):
        button(page, name).tap()
        expect(page.locator("tbody tr").first).to_contain_text(said)
    button(page, "Shelve").tap()
    page.get_by_label("Reason").press("Enter")
    expect(page.get_by_text("give a note that says why")).to_be_visible()
    page.get_by_label("Reason").fill("Being mended")
    button(page, "Shelve").tap()
    expect(banner).to_contain_text("No alarms")
    button(page, "Unshelve").tap()
    banner.get_by_role("button", name="Acknowledge").tap()
    expect(banner).not_to_have_class(re.compile("calling"))
    site.show("pump", 4)
    expect(page.locator(".headline")).to_contain_text("Closed")
    steps = [(step["action"], step["who"], step["note"]) for step in site.get(path)["history"]]
    assert steps == [
        ("raised", None, site.get(path)["message"]),
        ("acknowledged", "operator", "On my way"),
        ("confirmed", "operator", None),
        ("rejected", "operator", None),
        ("shelved", "operator", "Being mended"),
        ("unshelved", "operator", None),
        ("acknowledged", "operator", None),
        ("cleared", None, None),
    ]


def test_the_sound_says_when_it_is_blocked_and_calls_until_silenced(site, visit):
    page = visit(site, "viewer", None)
    # Playwright's own calls count as a person's gesture, so the browser's rule is played here.
    page.add_init_script("""
        window.tones = 0;
        const start = OscillatorNode.prototype.start;
        OscillatorNode.prototype.start = function (when) { window.tones++; start.call(this, when); };
        window.AudioContext = class extends AudioContext { constructor() { super(); this.suspend(); } };
    """)
    raised(site)
    page.goto("/journal")
    page.get_by_role("button", name="Click to turn on the alarm sound").click()
    page.wait_for_function("tones > 0")
    page.get_by_role("button", name="Silence").click()
    expect(page.get_by_role("button", name="Silence")).to_have_count(0)
    before = page.evaluate("tones")
    raised(site, "odd")
    page.wait_for_function(f"tones > {before}")
    expect(page.get_by_role("button", name="Silence")).to_be_visible()


def test_a_viewer_is_refused_each_change_by_the_server(site, visit):
    path, _ = raised(site), raised(site, "odd")
    site.post("/permits", area="Mill", note="Wash-down")
    page = visit(site, "viewer", None)

    def state():
        return site.items("/journal", limit=1), site.items("/points/strip/results", limit=1)

    def refused(ask):
        page.evaluate("window.refusals = []; Quasar.Notify.create = (notice) => refusals.push(notice.message); 0")
        ask()
        page.wait_for_function("refusals.some((each) => each.includes('viewer has the viewer role'))")

    before = state()
    hidden = {
        path: ["Acknowledge", "Confirm: it is real", "Reject: it is false", "Shelve"],
        "/alarms": ["Acknowledge", "Acknowledge all shown", "End now", "Give a permit"],
        "/points/steam": ["Inspect now", "Accept the view"],
        "/points/strip": ["Part type and serial"],
        "/outputs": ["Send a test"],
    }
    in_dialog = {"Shelve", "Give a permit", "Accept the view", "Part type and serial"}
    for where, names in hidden.items():
        page.goto(where)
        for name in names:
            control = connected(page).locator(".page button", has=page.get_by_text(name, exact=True)).first
            expect(control).to_be_hidden()
            if name in in_dialog:
                control.dispatch_event("click")
                control = page.locator(".q-dialog button").last
            refused(lambda control=control: control.dispatch_event("click"))
    refused(lambda: page.evaluate(f"getElement(document.querySelector('.frame')).$emit('acknowledge', {path[8:]})"))
    assert state() == before


def test_the_latest_part_s_picture_outlives_its_watcher(site):
    raised(site)
    site.post("/points/pump/accept-view")
    assert site.http.get("/points/pump/picture").status_code == 404
    assert site.http.get(f"{site.url}/pictures/live/pump").content.startswith(b"\xff\xd8")


def test_a_session_that_ends_takes_its_open_page_with_it(site, visit):
    visit.allow("status of 40[13]")
    path = raised(site)
    page = visit(site, "operator", path)
    with users_of(site) as users:
        users.log_out(page.context.cookies()[0]["value"])
    page.evaluate("document.querySelector('.answers button')?.click()")
    expect(page.get_by_label("Password")).to_be_visible()
    assert site.get(path)["state"] == "unacknowledged"


def test_markup_stays_text(site, visit, dial):
    path = raised(site, "odd")
    site.post(f"{path}/confirm", note=MARKUP)
    site.post("/permits", area="Mill", note=MARKUP)
    site.http.post("/cameras/odd/pictures", params={"serial": MARKUP, "source": MARKUP}, content=dial.at(7)[1])
    result = site.items("/points/odd/results")[0]["id"]
    page = visit(site, "admin", None)
    for where in ("/", "/alarms", path, "/points/odd", f"/results/{result}", "/journal", "/report", "/search"):
        page.goto(where)
        if where == "/search":
            connected(page).get_by_label("Serial").fill(MARKUP)
            button(page, "Find").click()
            expect(page.get_by_role("link", name="odd", exact=True)).to_be_visible()
        else:
            expect(page.locator(".page")).to_contain_text(MARKUP)
        expect(page.locator(".banner")).to_contain_text(MARKUP)
        assert page.title().endswith(f"Works {MARKUP}")
        assert page.locator("img[src=x]").count() == 0
    assert visit(site, None).get_by_role("heading").inner_text() == f"Works {MARKUP}"


def test_the_overview_is_live_and_puts_the_abnormal_first(site, visit):
    page = visit(site, "viewer")
    expect(tile(page, "steam").locator(".reading")).to_have_text(re.compile(r"(3\.9\d*|4(\.0\d*)?) bar"))
    assert shown(tile(page, "steam").locator("img")) == 360
    expect(tile(page, "old")).to_contain_text("On trial")
    expect(page.locator("section", has=tile(page, "pump")).get_by_role("heading")).to_contain_text("Hall A")

    raised(site)
    site.steam.fault = "drop"
    urgent = page.locator(".attention .tile")
    expect(urgent).to_have_text(
        [re.compile(r"High alarm.*pump.*above 6 bar", re.S), re.compile("No picture.*steam", re.S)]
    )
    expect(tile(page, "steam").locator(".reading")).to_have_text("—")
    expect(tile(page, "steam").locator("img")).to_have_count(0)

    page.get_by_label("Find a point").fill("HALL a")
    expect(page.locator(".tile")).to_have_count(2)
    page.get_by_role("button", name="In alarm").click()
    page.wait_for_url(re.compile("standing=alarm"))
    page.reload()
    expect(page.locator(".tile .strong")).to_have_text(["pump"])


def test_a_permit_shows_everywhere_and_what_stands_alarms_when_it_ends(site, visit):
    page = visit(site, "operator", "/alarms")
    button(page, "Give a permit").click()
    page.get_by_label("Area", exact=True).click()
    page.get_by_role("option", name="Hall A").click()
    page.get_by_label("Reason").fill("Wash-down")
    button(page, "Give a permit").click()
    expect(page.locator(".strip")).to_contain_text("Alarms are suppressed: Hall A until")
    raised(site)
    expect(page.locator(".alarm")).to_contain_text("Suppressed")
    expect(page.locator(".banner")).to_contain_text("No alarms")
    button(page, "End now").click()
    expect(page.locator(".banner")).to_contain_text("Hall A, pump 3")
    raised(site, "odd")
    button(page, "Acknowledge all shown").click()
    eventually(lambda: [alarm["state"] for alarm in site.alarms(open=True)] == ["acknowledged"] * 2)


def test_a_month_s_trend_keeps_its_spike_and_zooms_to_finer_data(site, visit):
    page = visit(site, "viewer", "/points/old")

    def line():
        return page.evaluate(f"{CHART}?.getOption()?.series?.[0].data ?? []")

    button(page, "30 d").click()
    month = eventually(lambda: (data := line()) and data[-1][0] - data[0][0] > 25_000 * DAY_S and data)
    assert 4 < max(value for _, value in month) < SPIKE_BAR  # a mean; the band about it holds the spike
    assert page.evaluate(f"{CHART}.containPixel('grid', [200, {CHART}.convertToPixel('grid', [0, {SPIKE_BAR}])[1]])")
    expect(page.locator(".figures")).to_contain_text("9.5 barHighest")
    assert "Limit 6" in page.evaluate(f"{CHART}.getOption().series.map((each) => each.name)")
    assert page.evaluate(f"{CHART}.getOption().tooltip[0].renderMode") == "richText"

    (chart := page.locator(".trend")).scroll_into_view_if_needed()
    box, spike_ms = chart.bounding_box(), max(month, key=lambda point: point[1])[0]
    x = box["x"] + page.evaluate(f"{CHART}.convertToPixel('grid', [{spike_ms}, 5])[0]")
    page.mouse.move(x - 20, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(x + 20, box["y"] + 100, steps=4)
    page.mouse.up()
    [at_ms] = eventually(lambda: [at for at, value in line() if value == SPIKE_BAR])
    wall = datetime.fromtimestamp(at_ms / 1000, ZoneInfo("UTC")).replace(tzinfo=ZoneInfo(ZONE))
    assert wall.timestamp() == pytest.approx(time.time() - 1.5 * DAY_S, abs=1500)

    expect(page.get_by_role("link", name="Export CSV")).to_have_attribute("href", re.compile("end="))
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    rows = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    assert 100 < len(rows) < 300
    assert sum(",9.5," in row for row in rows) == 1


def test_parts_are_counted_and_found_by_serial(site, visit, steel):
    page = visit(site, "operator", "/points/strip")
    button(page, "Part type and serial").click()
    page.get_by_label("Part type", exact=True).click()
    page.get_by_role("option", name="thin").click()
    page.get_by_label("Serial", exact=True).fill("C-17")
    button(page, "Save").click()
    expect(page.locator(".page")).to_contain_text("thin · C-17")
    for label, count in (("good", 3), ("scratches", 1)):
        for path in sorted((steel / "test" / label).iterdir())[:count]:
            site.http.post("/cameras/strip/pictures", content=path.read_bytes())
    expect(page.locator(".figures")).to_contain_text("75%Yield")
    expect(page.locator(".bars")).to_have_text("Defectsscratches1")
    assert shown(page.locator(".live.large img"))

    page.goto("/search?serial=C-17")
    expect(page.locator("tbody tr")).to_have_count(4)
    page.locator("tbody tr", has_text="scratches").get_by_role("link").first.click()
    assert shown(page.get_by_alt_text("Result at"))


def test_an_admin_pins_a_point_on_a_plan_and_tests_an_output(site, visit):
    page = visit(site, "admin", "/plan")
    Image.new("RGB", (1000, 400), "white").save(plan := io.BytesIO(), "PNG")
    field = page.locator("input[type=file]")
    field.set_input_files({"name": "notes.png", "mimeType": "image/png", "buffer": b"not a picture"})
    expect(page.get_by_text("notes.png: not a JPEG")).to_be_visible()
    field.set_input_files({"name": "works.png", "mimeType": "image/png", "buffer": plan.getvalue()})
    assert shown(page.locator(".plan img")) == 1000
    connected(page).get_by_label("Point", exact=True).click()
    page.get_by_role("option", name="steam").click()
    page.locator(".plan.aiming img").click(position={"x": 250, "y": 200})
    expect(page.locator(".spot .pin")).to_contain_text(re.compile(r"steam [\d.]+ bar"))
    assert read_settings(site.folder).points["steam"].pin == pytest.approx((0.25, 0.5), abs=0.01)

    page.goto("/outputs")
    before = len(site.receiver.heard)
    button(connected(page), "Send a test").click()
    eventually(lambda: len(site.receiver.heard) > before)
    expect(page.locator(".page")).to_contain_text("Working")


def test_chinese_and_the_site_s_clock(site, visit):
    path = raised(site)
    page = visit(site, "operator", path)
    page.get_by_role("link", name="中文").click()
    expect(page.locator(".headline")).to_contain_text(re.compile(r"bar 高于限值 6 bar"))
    expect(page).to_have_url(site.url + path)
    assert page.evaluate("document.documentElement.lang") == "zh-CN"
    raised_at = datetime.fromisoformat(site.get(path)["raised_at"]).astimezone(ZoneInfo(ZONE))
    expect(page.locator(".facts")).to_contain_text(f"触发{raised_at:%Y-%m-%d %H:%M:%S}")
    button(connected(page), "判为误报").click()
    expect(page.locator(".headline")).to_contain_text("已判为误报")

    page.goto("/report")
    page.emulate_media(media="print")
    expect(page.locator("section", has_text="响应人员")).to_contain_text("operator")
    expect(page.get_by_text("交班人")).to_be_visible()
    expect(page.locator("nav")).to_be_hidden()


def test_a_silent_server_is_unmistakable_and_the_page_recovers(site, visit):
    """Last, as it ends the site's process."""
    visit.allow("WebSocket|ERR_|status of 400")
    page = visit(site, "viewer")
    site.process.send_signal(signal.SIGSTOP)  # as with a pulled cable, no socket is closed
    try:
        expect(page.get_by_role("alert")).to_contain_text("No connection to Roundsman")
        expect(page.locator(".page")).to_have_css("filter", "grayscale(1)")
    finally:
        site.process.send_signal(signal.SIGCONT)
    raised(site)
    expect(page.locator(".attention")).to_contain_text("above 6 bar")
    expect(page.locator(".page")).to_have_css("filter", "none")

    site.kill()
    expect(page.get_by_role("alert")).to_contain_text("No connection to Roundsman")
    with Served(site.folder, "--port", site.url.rpartition(":")[2]):
        expect(page.get_by_role("alert")).to_contain_text("Hall A, pump 3")
