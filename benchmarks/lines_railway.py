"""Three connectors on a rendered line that sways them out of their zones."""

from collections import Counter
from pathlib import Path

import numpy as np

import roundsman
from benchmarks.harness import heading, row
from roundsman.cameras.camera import Shot
from roundsman.frames import read_frame
from roundsman.scenes.catenary import ZONES, render_line, write_lines
from roundsman.site.judges import open_judge
from roundsman.site.judges.judge import Occasion
from roundsman.site.settings import Point

FRAMES, SWAY_PX = 90, 75


def connectors(scratch: Path) -> None:
    """In every third frame one connector is hidden, and every tenth frame is judged after a restart."""
    detector = roundsman.teach("detect", write_lines(scratch / "lines", 28, seed=1), backbone="fast")
    rng, scenes = np.random.default_rng(2), []
    for number in range(FRAMES):
        hidden = (int(rng.integers(3)),) if number % 3 == 2 and number > 5 else ()
        scenes.append(render_line(rng, ambient_c=12, sway_px=SWAY_PX, hidden=hidden, hot_backgrounds=number % 2 == 1))
    ways = {
        "Fixed zones": ({"zones": ZONES}, None),
        "Zones with `sway`": ({"zones": ZONES, "sway": 0.25}, None),
        "A detect model, zones and `sway`": ({"zones": ZONES, "sway": 0.25}, detector),
        "A detect model, `expect` and `sway`": ({"expect": 3, "sway": 0.25}, detector),
    }
    columns = ("Found by", "Connectors in view", "Under its own name", "Unknown", "Under another's name")
    heading("Connectors on a swaying line", *columns, "Something else under a connector's name")
    for way, (keys, model) in ways.items():
        point, models = Point(camera="mast", kind="thermal", **keys), {None: ("", model)} if model else {}
        judge, counts = open_judge(point, models), Counter[str]()
        names = list(ZONES) if "zones" in keys else ["c1", "c2", "c3"]
        for number, scene in enumerate(scenes):
            judge = open_judge(point, models, judge.state) if number % 10 == 9 else judge
            frame = read_frame(scene.celsius)
            result = judge.judge(frame, Occasion(Shot(number, lambda frame=frame: frame))).result
            counts["shown"] += sum(each.mask.any() for each in scene.connectors)
            for finding in result.findings:
                if finding.zone and finding.value is not None:
                    on = [n for n, each in zip(names, scene.connectors, strict=True) if each.box.iou(finding.box) > 0.1]
                    counts["own" if finding.zone in on else "other" if on else "else"] += 1
        row(
            way,
            counts["shown"],
            counts["own"],
            counts["shown"] - counts["own"] - counts["other"],
            counts["other"],
            counts["else"],
        )
