import socket
import time

from playwright.sync_api import expect

from tests.served import Served, login, write_site


def test_one_machine_with_a_late_point(visit, tmp_path, cameras, dial):
    def slowly():
        time.sleep(0.3)
        return dial.at(4)[slow.frames_sent % 2]

    slow, quick = cameras.add("slow", slowly), cameras.add("quick", dial.at(4))
    sections = {"slow": login(slow), "quick": login(quick)}
    points = {"behind": {"camera": "slow", "every": "100ms"}, "ahead": {"camera": "quick", "every": "1h"}}
    points = {name: point | {"model": dial.model} for name, point in points.items()}
    with Served(write_site(tmp_path / "site", cameras=sections, points=points)) as site:
        site.point_once("behind", late=True)
        page = visit(site, "viewer", "/machines")
        machine = page.get_by_role("row").filter(has_text="Late points: 1")
        expect(machine).to_contain_text(socket.gethostname())
        expect(machine.locator("[data-name=Cameras]")).to_have_text("2")
        expect(page.locator("table").get_by_role("link")).to_have_text(["behind"])
