"""A plant of 100 simulated cameras: 40 leak, 40 gauge, 10 thermal, 5 classify and 5 anomaly points.

Its pictures and models are made once, and kept in the peers' cache folder. Every camera gives its own cycle of
1080p JPEGs (thermal ones a 480 x 480 matrix), each with its own sensor noise. A tenth of the scenes change from each
frame to the next: a person walks, a needle moves, another part passes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import roundsman
from benchmarks.harness import PEER_HOME
from roundsman.demo.cameras import CameraServer, SimulatedCamera
from roundsman.frames import resize
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes import catenary, panel, steel
from roundsman.scenes.dial import Dial
from roundsman.scenes.dial_camera import DialCamera
from roundsman.scenes.dial_scene import View
from roundsman.scenes.floor import FLOOR_ZONE, FloorScene
from tests.served import login, write_site

HOME = PEER_HOME / "plant"
SIZE, FRAMES, NOISE = (1920, 1080), 7, 2.5  # grey levels
MIX = {"leak": 40, "gauge": 40, "thermal": 10, "classify": 5, "anomaly": 5}
LIMIT_BAR = 6


@dataclass(frozen=True)
class Plant:
    folder: Path
    cameras: dict[str, SimulatedCamera]  # each has one point, of the same name, such as gauge-7
    pictures: dict[str, list[Any]]  # by scene: each kind, KIND-changing, and gauge-high, which is past the limit


@contextmanager
def simulated_plant(folder: Path, every: str = "2s", scale: float = 1, **camera_keys: Any) -> Iterator[Plant]:
    """Writes the site into `folder`, and serves its cameras."""
    pictures, sections, points = _pictures(), {}, {}
    with CameraServer() as server:
        cameras = {}
        for kind, count in MIX.items():
            for number in range(round(count * scale)):
                scene = f"{kind}-changing" if number % 10 == 0 else kind
                name, turn = f"{kind}-{number}", number % FRAMES
                cameras[name] = server.add(name, pictures[scene][turn:] + pictures[scene][:turn])
                sections[name] = login(cameras[name], **camera_keys)
                job: dict[str, Any] = {"model": str(HOME / f"{kind}.rmodel")}
                if kind == "thermal":
                    job = {"kind": kind, "zones": catenary.ZONES}
                elif kind == "gauge":
                    job["alarm"] = {"above": LIMIT_BAR}
                points[name] = {"camera": name, "every": every, "location": f"Hall {number % 8 + 1}, {name}"} | job
        yield Plant(write_site(folder, cameras=sections, points=points), cameras, pictures)


def _pictures() -> dict[str, list[Any]]:
    if not (HOME / "made").exists():
        _make()
    scenes = sorted(path for path in (HOME / "scenes").iterdir())
    return {
        scene.name: [np.load(path) if path.suffix == ".npy" else path.read_bytes() for path in sorted(scene.iterdir())]
        for scene in scenes
    }


def _make() -> None:
    rng = np.random.default_rng(0)

    def save(folder: str, views: list[Any], count: int = FRAMES) -> Path:
        (path := HOME / folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            view = views[number % len(views)]
            if view.dtype == np.float32:
                np.save(path / f"{number:02}.npy", view + 0.05 * rng.standard_normal(view.shape, np.float32))
            else:
                noise = NOISE * rng.standard_normal((SIZE[1], SIZE[0], 1), np.float32)
                pixels = resize(np.atleast_3d(view).repeat(3 // np.atleast_3d(view).shape[2], 2), *SIZE) + noise
                (path / f"{number:02}.jpg").write_bytes(to_jpeg(np.clip(pixels, 0, 255).astype(np.uint8)))
        return path

    def teach(kind: str, **options: Any) -> None:
        roundsman.teach(kind, HOME / "teach" / kind, **options).save(HOME / f"{kind}.rmodel")

    floor = FloorScene(0, SIZE)
    save("teach/leak", [floor.frame(n).pixels for n in range(10)], 10)
    save("scenes/leak", [floor.frame(20 + n).pixels for n in range(FRAMES)])
    save("scenes/leak-changing", [floor.frame(30 + n, person=(0.15 + n / 9, 0.85)).pixels for n in range(FRAMES)])
    teach("leak", zones={"floor": FLOOR_ZONE})

    dial = DialCamera(((Dial(), View((480, 270), 150, roll_deg=3, tilt_deg=15)),), (960, 540))
    save("teach/gauge", [dial.frame([value]) for value in (2, 5, 8)], 3)
    for scene, values in {"gauge": [4], "gauge-high": [8], "gauge-changing": np.linspace(1, 5, FRAMES)}.items():
        save(f"scenes/{scene}", [dial.frame([value]) for value in values])
    teach("gauge")

    lines = [catenary.render_line(rng, ambient_c=15, rises_k=(4, 4, 4), hot_backgrounds=False) for _ in range(FRAMES)]
    save("scenes/thermal", [lines[0].celsius])
    save("scenes/thermal-changing", [line.celsius for line in lines])

    for label in ("good", "scratches"):
        save(f"teach/classify/{label}", [steel.render_steel(rng, label) for _ in range(12)], 12)
    save("scenes/classify", [steel.render_steel(rng, "good")])
    save("scenes/classify-changing", [steel.render_steel(rng, "good") for _ in range(FRAMES)])
    teach("classify")

    save("teach/anomaly", [panel.render_panel(rng)[0] for _ in range(20)], 20)
    save("scenes/anomaly", [panel.render_panel(rng)[0]])
    save("scenes/anomaly-changing", [panel.render_panel(rng)[0] for _ in range(FRAMES)])
    teach("anomaly")
    (HOME / "made").touch()
