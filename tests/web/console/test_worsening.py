"""An alarm that gets worse, in a real browser."""

from playwright.sync_api import expect

from roundsman.site.sitefile import read_settings
from tests.browsing import connected
from tests.served import Served, write_site
from tests.simulated import thermal_file


def test_an_urgent_limit_is_set_in_the_console_and_the_alarm_shows_the_present(tmp_path, visit):
    point = {"camera": "c", "kind": "thermal", "alarm": {"above": 70}}
    with Served(write_site(tmp_path / "site", cameras={"c": {"url": "posted"}}, points={"p": point})) as site:

        def show(spot_c):
            site.http.post("/cameras/c/pictures", content=thermal_file(spot_c)).raise_for_status()

        page = visit(site, "admin", "/setup/point/p/alarm")
        page.get_by_label("Urgent above").fill("82")
        page.get_by_label("When urgent").click()
        page.get_by_role("option", name="High").click()
        page.get_by_role("button", name="Save", exact=True).click()
        page.wait_for_url("**/points/p")
        expect(page.get_by_text("above 70, urgent above 82")).to_be_visible()
        rule = read_settings(site.folder).points["p"].alarm
        assert (rule.above, rule.urgent_above, rule.urgent_priority) == (70, 82, "high")

        show(75)
        page.goto("/alarms")
        row = connected(page).locator(".alarms .alarm")
        expect(row).to_contain_text("75 °C is above 70 °C")
        drawn = row.get_attribute("id")
        show(79)
        expect(row).to_contain_text("79 °C is above 70 °C")
        assert row.get_attribute("id") == drawn  # a row that was drawn anew would lose a click
        row.get_by_role("button", name="Acknowledge").click()
        expect(page.locator(".banner.calling")).to_have_count(0)
        show(83)
        expect(page.locator(".banner.calling")).to_contain_text("High")
        expect(page.locator(".banner.calling")).to_contain_text("83 °C is above 82 °C")
        page.goto("/setup/point/p/alarm")
        connected(page).wait_for_timeout(800)
