"""A fixed camera on simulated dials: it trembles, and the light changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from roundsman.scenes.dial import Dial
from roundsman.scenes.dial_backdrop import blotches, photograph, random_backdrop
from roundsman.scenes.dial_face import Pixels
from roundsman.scenes.dial_scene import View, render_scene


@dataclass(frozen=True)
class DialCamera:
    mounts: tuple[tuple[Dial, View], ...] = ((Dial(), View((330, 230), 150, roll_deg=3, tilt_deg=15)),)
    size: tuple[int, int] = (640, 480)
    seed: int = 0
    """Picks what is behind the dials."""

    def frame(
        self,
        values: Sequence[float],
        rng: np.random.Generator | None = None,
        *,
        shift_px: tuple[float, float] = (0, 0),
        turn_deg: float = 0,
    ) -> Pixels:
        """A picture with one value on each dial. With `rng`, exposure, shading, shadows and noise vary too."""
        width, height = self.size
        angle = np.radians(turn_deg)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        middle, side = np.array([width - 1, height - 1]) / 2, max(self.size)
        backdrop = Image.fromarray(random_backdrop(np.random.default_rng(self.seed), 256)).resize((side, side))
        backdrop = backdrop.rotate(
            -turn_deg, center=tuple(middle), translate=(round(shift_px[0]), round(shift_px[1])), fillcolor="grey"
        )
        dials = []
        for (dial, view), value in zip(self.mounts, values, strict=True):
            x, y = turn @ (view.centre - middle) + middle + shift_px
            view = replace(
                view, centre=(x, y), roll_deg=view.roll_deg + turn_deg, tilt_axis_deg=view.tilt_axis_deg + turn_deg
            )
            if rng:
                view = replace(
                    view, shadow=(rng.normal(0, 0.6), rng.normal(0.4, 0.6)), shadow_depth=rng.uniform(0, 0.35)
                )
            dials.append((dial, value, view))
        picture = render_scene(np.array(backdrop)[:height, :width], dials)[0]
        if rng is None:
            return picture
        shading = 1 - 0.4 * blotches(rng, side, 3)[:height, :width, None]
        return photograph(rng, (picture * shading).astype(np.uint8), 0.8)

    def unsteady_frame(self, values: Sequence[float], rng: np.random.Generator, most_shift_px: float = 10) -> Pixels:
        x, y = rng.uniform(-most_shift_px, most_shift_px, 2)
        return self.frame(values, rng, shift_px=(x, y), turn_deg=rng.uniform(-1.5, 1.5))


def write_dials(folder: Path, count: int, *, seed: int = 0) -> Path:
    """Pictures of one 0-10 bar gauge from a fixed camera, with their values in `readings.csv`."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, camera, lines = np.random.default_rng(seed), DialCamera(), ["file,value"]
    for index, value in enumerate(rng.uniform(0.3, 9.7, count).round(2)):
        Image.fromarray(camera.unsteady_frame([value], rng, 5)).save(folder / f"{index:03}.jpg", quality=92)
        lines.append(f"{index:03}.jpg,{value}")
    (folder / "readings.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder
