"""What each of the demo's cameras sees now."""

import math
import time
from collections.abc import Callable
from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.demo.faults import Faults
from roundsman.demo.scenery.painter import BLUE, GREEN
from roundsman.demo.scenery.pipework import Pipework
from roundsman.demo.scenery.pump_hall import PumpHall
from roundsman.frames import Pixels
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes import catenary, panel, steel
from roundsman.scenes import floor_brush as brush
from roundsman.scenes.noise import photograph

STRIP_WIDTH, BLOCK_LINES, STRIP_BLOCKS = 5 * steel.SIDE, 3 * steel.SIDE, 6
NOISE = 2  # grey levels


class Views:
    def __init__(self, faults: Faults) -> None:
        self._faults, self._rng = faults, np.random.default_rng(0)
        self.halls = {"103": PumpHall(1, "P-103"), "104": PumpHall(2, "P-104", (0.36, 0.39, 0.42))}
        self.gauges = {"103": Pipework(3, "PI-103", GREEN), "104": Pipework(4, "PI-104", BLUE)}

    @property
    def cameras(self) -> dict[str, Callable[[], bytes | NDArray[np.float32]]]:
        size = self._faults.size
        return {
            "pump-103-floor": lambda: self.snapshot(self.halls["103"].picture(size("leak"))),
            "pump-104-floor": lambda: self.snapshot(self.halls["104"].picture()),
            "pump-103-pressure": lambda: self.gauge("103", 4.2 + _wander(0.12, 37) + 3.3 * size("pressure")),
            "pump-104-pressure": lambda: self.gauge("104", 3.6 + _wander(0.25, 83)),
            "mast-12-clamps": lambda: self.mast(0, 42 * size("heat")),
            "mast-13-clamps": lambda: self.mast(5, 0),
            "door-trim": lambda: self.panel("run" if self._faults.is_on("panel") else None),
        }

    def snapshot(self, picture: brush.Floats) -> bytes:
        speckle = self._rng.integers(-NOISE, NOISE + 1, picture.shape[:2], np.int16)[..., None]
        pixels = np.clip(brush.to_bytes(picture) + speckle, 0, 255).astype(np.uint8)
        pixels[8:32, 8:122] //= 4
        cv2.putText(pixels, "SIMULATED", (14, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
        return to_jpeg(pixels)

    def gauge(self, pump: str, value: float) -> bytes:
        return self.snapshot(self.gauges[pump].picture(round(value, 2)))

    def mast(self, seed: int, rise_k: float) -> NDArray[np.float32]:
        cool, hot = _line(seed, 0), _line(seed, 1)
        swayed = brush.warp(cool + rise_k * (hot - cool), [[1, 0, _wander(2, 7)], [0, 1, _wander(1, 11)]], extend=True)
        return brush.floats(swayed + _wander(0.4, 300) + 0.04 * self._rng.standard_normal(swayed.shape, np.float32))

    def panel(self, flaw: str | None) -> bytes:
        return to_jpeg(panel.render_panel(self._rng, flaw, strength=1.5, play=0.5)[0], 92)

    def steel(self, label: str) -> bytes:
        return to_jpeg(steel.render_steel(self._rng, label), 92)

    def strip_block(self, number: int) -> bytes:
        start = number % (2 * STRIP_BLOCKS) * BLOCK_LINES
        block = self._strip[start : start + BLOCK_LINES].astype(np.float32)
        for label in ("scratches", "patches") if self._faults.is_on("steel") else ():
            x, y = self._rng.integers((STRIP_WIDTH - steel.SIDE, BLOCK_LINES - steel.SIDE))
            block[y : y + steel.SIDE, x : x + steel.SIDE] += steel.DEFECTS[label](self._rng)
        return to_jpeg(photograph(self._rng, block, 0.5), 92)

    @cached_property
    def _strip(self) -> Pixels:
        """It runs on into its own mirror image, and so has no end."""
        clean = steel.render_strip(np.random.default_rng(1), STRIP_WIDTH, STRIP_BLOCKS * BLOCK_LINES)[0]
        return np.vstack([clean, clean[::-1]])


def _wander(reach: float, period_s: float) -> float:
    turn = 2 * math.pi * time.time() / period_s
    return reach * (0.7 * math.sin(turn) + 0.3 * math.sin(2.7 * turn))


@cache
def _line(seed: int, rise_k: float) -> NDArray[np.float32]:
    rises_k = (4, 4.3 + rise_k, 4.1)
    return catenary.render_line(
        np.random.default_rng(seed), ambient_c=14, rises_k=rises_k, hot_backgrounds=False
    ).celsius
