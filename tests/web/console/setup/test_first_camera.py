"""From a camera's address to a working alarm, for each job, in a real browser."""

import re
from importlib.util import find_spec

import numpy as np
import pytest
from playwright.sync_api import expect

from roundsman.frames.frame import resize
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes import catenary
from roundsman.scenes.panel import render_panel
from roundsman.site.sitefile import create_site, read_settings, read_text
from tests.browsing import connected
from tests.served import Served, eventually
from tests.teaching import EAGER, PIVOT, TAUGHT_MS, click, floor, give, on_dial, plate, press


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    create_site(folder := tmp_path_factory.mktemp("first") / "site")
    with Served(folder, env=EAGER) as site:
        yield site
    assert "Traceback" not in site.log.read_text()


@pytest.fixture
def page(site, visit, cameras):
    yield visit(site, "admin", "/setup/camera")
    visit.close()
    if points := [each["name"] for each in site.items("/points")]:  # their cameras are about to go
        site.http.post("/commissioning/switch", json={"points": points, "to": "off"}).raise_for_status()


def go_on(page, words, to):
    page.get_by_role("button", name=words, exact=True).or_(page.get_by_role("link", name=words, exact=True)).click()
    page.wait_for_url(re.compile(to))
    connected(page)


def add_point(page, camera, name, job, **fields):
    page.get_by_label("Address").fill(camera.url)
    page.get_by_label("User name").fill(camera.username)
    page.get_by_label("Password", exact=True).fill(camera.password)
    page.get_by_label("Camera's name").fill(f"{name}-camera")
    go_on(page, "Save and go on", "/setup/point")
    page.get_by_role("radio", name=re.compile(f"^{job}")).click()
    expect(page.get_by_label("Inspect every")).not_to_have_value("")
    for label, value in ({"Name": name, "Inspect every": "300ms"} | fields).items():
        page.get_by_label(label, exact=True).fill(value)
    go_on(page, "Save and go on", "/examples|/zones")


def at(page, x, y):
    sheet = page.locator(".sheet").last
    eventually(lambda: sheet.locator("img").evaluate("picture => picture.naturalWidth"))
    sheet.hover()  # which waits until it has come to rest
    box = sheet.bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def drag(page, x0, y0, x1, y1):
    start, end = at(page, x0, y0), at(page, x1, y1)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    page.mouse.up()


def teach(page, to_expect):
    go_on(page, "Save and go on", "/teach")
    press(page, "Teach")
    expect(page.locator(".note.tone-good, .note.tone-fail")).to_be_visible(timeout=TAUGHT_MS)
    expect(page.locator(".summary").first).to_contain_text(to_expect)
    go_on(page, "Go on", "/alarm")


def switch_on_and_see_it_alarm(page, camera, faulty, words):
    expect(page.locator(".trial .badge")).to_have_text("Pass")
    go_on(page, "Switch on", "/points/")
    camera.pictures = faulty
    expect(page.locator(".banner.calling")).to_contain_text(words)
    press(page.locator(".banner"), "Acknowledge")
    expect(page.locator(".banner.calling")).to_have_count(0)


def test_a_gauge(page, site, cameras, dial):
    pump = cameras.add("pump", dial.at(4))
    page.get_by_label("Address").fill(pump.url)
    press(page, "Show its picture")
    expect(page.locator(".note.tone-fail")).to_contain_text("name and password")
    page.get_by_label("User name").fill(pump.username)
    page.get_by_label("Password", exact=True).fill(pump.password)
    press(page, "Show its picture")
    expect(page.get_by_text("640 \N{MULTIPLICATION SIGN} 480")).to_be_visible()
    add_point(page, pump, "pressure", "Gauge", Location="<b>Hall</b> A")
    expect(page.locator(".heading")).to_contain_text("<b>Hall</b> A")
    press(page, "Capture")
    expect(page.locator(".example")).to_have_count(1)
    go_on(page, "Go on", "/zones")
    page.mouse.click(*at(page, *PIVOT))
    for number, bar in enumerate((0, 5, 10)):
        page.mouse.click(*at(page, *on_dial(bar)))
        page.get_by_label("Value at this mark").nth(number).fill(f"{bar},0")
    page.get_by_label("Unit").fill("bar")
    teach(page, "reads 0 to 10 bar")
    page.get_by_label("Alarm above").fill("6")
    switch_on_and_see_it_alarm(page, pump, dial.at(7), "above 6 bar")
    assert read_text(site.folder).startswith("# A Roundsman site.")

    received = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(str(frame))))
    received.append(page.goto("/setup/camera/pressure-camera").text())
    press(connected(page), "Show its picture")
    expect(page.get_by_text("640 \N{MULTIPLICATION SIGN} 480")).to_be_visible()
    assert (pump.username in "".join(received), pump.password in "".join(received)) == (True, False)


def test_a_leak(page, site, cameras):
    hall = cameras.add("hall", floor())
    add_point(page, hall, "floor", "Leak")
    give(page, floor()[:3])
    go_on(page, "Go on", "/zones")
    for corner in ((0.02, 0.4), (0.98, 0.4), (0.98, 0.98), (0.3, 0.98), (0.02, 0.8), (0.02, 0.4)):
        page.mouse.click(*at(page, *corner))
    expect(page.get_by_label("Zone's name")).to_have_value("floor")
    page.get_by_label("Zone's name").fill("<i>east</i>")
    expect(page.locator(".tag")).to_have_text("<i>east</i>")
    press(page, "Ignore")
    drag(page, 0.05, 0.45, 0.15, 0.55)
    expect(page.get_by_text("Ignored area")).to_be_visible()
    drag(page, 0.15, 0.55, 0.2, 0.6)  # by its corner
    teach(page, "Taught from 3 dry frames")
    lesson = site.get("/points/floor/teaching")["lesson"]
    assert len(lesson["zones"]["<i>east</i>"]) == 10
    assert lesson["ignore"] == [pytest.approx([0.05, 0.45, 0.2, 0.6], abs=0.01)]
    switch_on_and_see_it_alarm(page, hall, floor(leak=0.04), "<i>east</i>")


def test_temperatures(page, site, cameras):
    def line(rise_k):
        scene = catenary.render_line(
            np.random.default_rng(0), ambient_c=10, rises_k=(4, rise_k, 4), hot_backgrounds=False
        )
        return [scene.celsius] * 2

    mast = cameras.add("mast", line(4))
    add_point(page, mast, "clamps", "Thermal")
    for number, zone in enumerate(catenary.ZONES.values(), 1):
        drag(page, *zone)
        expect(page.get_by_label("Zone's name")).to_have_count(number)
    go_on(page, "Save and go on", "/alarm")
    page.get_by_text("More settings").click()
    page.get_by_label("Ambient", exact=True).fill("10")
    page.get_by_label("Load from").click()
    click(page, "option", "Zone: zone 3")
    page.get_by_label("Least load").fill("1.5")
    switch_on_and_see_it_alarm(page, mast, line(40), "zone 2")
    point = read_settings(site.folder).points["clamps"]
    assert (point.ambient_c, point.load.zone, point.load.least) == (10, "zone 3", 1.5)
    page.goto("/setup/point/clamps/alarm")
    expect(page.get_by_text("Zone: zone 3")).to_be_attached()


def test_good_parts_of_one_type(page, site, cameras):
    def panel(seed, flaw=None):
        pixels = render_panel(np.random.default_rng(seed), flaw, strength=3)[0]
        return to_jpeg(resize(pixels, pixels.shape[1] // 2, pixels.shape[0] // 2), 92)

    booth = cameras.add("booth", [panel(0), panel(1)])
    add_point(page, booth, "paint", "Anomaly", **{"Inspect every": "1s"})
    press(page, "Add a part type")
    page.get_by_role("dialog").get_by_label("Part type").fill("door")
    go_on(page, "Add", "part_type=door")
    expect(page.get_by_text("Pictures still needed: 8")).to_be_visible()
    give(page, [panel(seed) for seed in range(9)])
    go_on(page, "Go on", "/zones")
    site.http.put("/points/paint/workpiece", json={"part_type": "door"}).raise_for_status()
    teach(page, "false rejects in 100")
    switch_on_and_see_it_alarm(page, booth, [panel(20, "run"), panel(21, "run")], "anomaly")
    assert list(read_settings(site.folder).points["paint"].models) == ["door"]


def test_classes_and_then_a_false_alarm_that_is_taught_away(page, site, cameras):
    page.get_by_label("Make").click()
    click(page, "option", "Pictures sent to the API")
    page.get_by_label("Camera's name").fill("mill")
    go_on(page, "Save and go on", "/setup/point")
    page.get_by_role("radio", name=re.compile("^Classify")).click()
    page.get_by_label("Name", exact=True).fill("steel")
    go_on(page, "Save and go on", "/examples")
    page.get_by_label("New pictures are").fill("合格")
    give(page, [plate("good", seed) for seed in range(4)])
    click(page, "checkbox", "Let 合格 pass")
    page.get_by_label("New pictures are").fill("scratches")
    give(page, [plate("scratches", seed) for seed in range(4)])
    go_on(page, "Go on", "/zones")
    teach(page, re.compile("Expected accuracy.*Passes: 合格"))
    go_on(page, "Switch on", "/points/")

    def raised(picture):
        site.http.post("/cameras/mill/pictures", content=picture).raise_for_status()
        [alarm] = eventually(lambda: site.alarms(point="steel", state="unacknowledged"))
        page.goto(f"/alarms/{alarm['id']}")
        return connected(page)

    press(raised(plate("scratches", 8)), "Reject: it is false")
    expect(page.get_by_text("kept as a false alarm")).to_be_visible()
    go_on(page, "Teach again", "/teach")
    expect(page.get_by_text("judged since it was taught: 1")).to_be_visible()
    press(page, "Teach again")
    page.get_by_role("button", name="Compare and switch").click(timeout=TAUGHT_MS)
    expect(page.get_by_role("dialog")).to_contain_text("Version 2 was taught from 1 of these 1 pictures")
    press(page, "Switch")
    expect(page.get_by_text("The model is taught and in use.")).to_be_visible()
    assert read_settings(site.folder).points["steel"].model == "models/steel-v2.rmodel"

    site.post(f"/alarms/{site.alarms(point='steel')[0]['id']}/confirm")  # it was real after all
    expect(page.get_by_text("learnt as good a picture that has since been confirmed")).to_be_visible()
    press(page, "Compare and restore")
    expect(page.get_by_role("dialog")).to_contain_text("Confirmed faults that alarm")
    press(page, "Switch")
    eventually(lambda: read_settings(site.folder).points["steel"].model == "models/steel-v1.rmodel")


@pytest.mark.skipif(find_spec("torch") is None, reason="needs the train extra: make train")
def test_a_detector(page, site, cameras):
    def belt(seed, box=None):
        pixels = np.random.default_rng(seed).normal(90, 4, (96, 96)) + 40 * np.sin(np.arange(96) / 9)
        if box:
            pixels[round(box[1] * 96) : round(box[3] * 96), round(box[0] * 96) : round(box[2] * 96)] = 230
        return to_jpeg(pixels.clip(0, 255).astype(np.uint8), 92)

    boxes = [(x, y, x + 0.3, y + 0.3) for x in (0.1, 0.35, 0.6) for y in (0.15, 0.55)]
    camera = cameras.add("belt", [belt(0), belt(1)])
    add_point(page, camera, "belt", "Detect")
    for number, box in enumerate(boxes):
        give(page, [belt(number, box)])
    page.locator(".example button").first.click()
    for number, box in enumerate(reversed(boxes)):
        expect(page.get_by_role("dialog")).to_have_count(1)
        expect(page.get_by_role("dialog").get_by_label("Label")).to_have_count(0)
        drag(page, *box)
        if number == 0:
            page.get_by_role("dialog").get_by_label("Label").fill("stone")
        expect(page.locator(".tag")).to_have_text("stone")
        press(page, "Save")
        expect(page.get_by_text("Boxes: 1")).to_have_count(number + 1)
    go_on(page, "Go on", "/zones")
    teach(page, "Boxes: stone 6")
    switch_on_and_see_it_alarm(page, camera, [belt(8, boxes[2]), belt(9, boxes[3])], "stone")
