"""The panels of a strip's and a paint line's points."""

from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import roundsman
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes.panel import ZONES, render_panel, write_panels
from roundsman.scenes.steel import render_strip
from tests.served import Served, write_site


def test_a_coil_s_map_a_control_chart_and_capturing_the_empty_fixture(visit, tmp_path, steel):
    rng, pictures = np.random.default_rng(3), write_panels(tmp_path / "panels", {"good": 8}, seed=4)
    roundsman.teach("anomaly", pictures, zones=ZONES, resolution=168).save(tmp_path / "door.rmodel")
    strip = {"mm_per_px": 2.5, "names": "{coil}_{block}"}
    points = {
        "strip": {"camera": "line", "model": str(steel / "steel.rmodel"), "strip": strip},
        "paint": {"camera": "booth", "model": str(tmp_path / "door.rmodel")},
    }
    cameras = {name: {"url": "posted"} for name in ("line", "booth")}

    def post(camera, pixels, **query):
        return site.http.post(f"/cameras/{camera}/pictures", content=to_jpeg(pixels, 92), params=query).json()["items"][
            0
        ]

    with Served(write_site(tmp_path / "site", cameras=cameras, points=points)) as site:
        blocks = np.split(render_strip(rng, 600, 1600, [("pits", 200, 300)])[0], 4)
        for name, block in (("<b>A_1", 0), ("<b>A_2", 1), ("<b>A_4", 3), ("B_1", 2)):
            post("line", blocks[block], source=f"{name}.jpg")
        page = visit(site, "viewer", "/points/strip")
        coils = page.locator("section", has_text="Coil map")
        expect(coils.locator("h3").first).to_have_text("B")
        coils.get_by_role("button", name="<b>A").click()
        expect(coils.locator("tr", has_text="blocks were lost")).to_contain_text("2.00 \N{EN DASH} 3.00 m")
        expect(coils.locator("tr", has_text="pits")).to_have_count(1)
        with page.expect_download() as download:
            coils.get_by_role("link", name="CSV").click()
        assert ",gap," in download.value.path().read_text("utf-8-sig")
        page.close()

        post("booth", render_panel(rng)[0])
        page = visit(site, "admin", "/points/paint")
        expect(page.get_by_text("Learning: 1 of 60 parts")).to_have_count(len(ZONES))
        capture = page.get_by_role("button", name="The latest picture is of the empty fixture")
        capture.click()
        expect(page.get_by_text("the model sees a part in it")).to_be_visible()
        post("booth", render_panel(rng, paint=None)[0])
        capture.click()
        expect(page.get_by_text("Pictures: 1")).to_be_visible()
        assert post("booth", render_panel(rng, paint=None)[0])["counted"] is False
        page.close()


def test_a_model_s_warning_is_shown_before_its_point_is_switched_on(visit, tmp_path):
    earlier = Path(__file__).parents[2] / "released/format-1/anomaly.rmodel"
    points = {"paint": {"camera": "booth", "model": str(earlier), "enabled": False}}
    with Served(write_site(tmp_path / "site", cameras={"booth": {"url": "posted"}}, points=points)) as site:
        page = visit(site, "admin", "/setup/point/paint/teach")
        expect(page.get_by_text("lets more bad parts through")).to_be_visible()
        page.goto("/setup/point/paint/alarm")
        expect(page.get_by_role("button", name="Switch on")).to_be_visible()
        expect(page.get_by_text("lets more bad parts through")).to_be_visible()
