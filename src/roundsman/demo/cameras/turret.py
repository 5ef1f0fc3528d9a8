"""A simulated pan-tilt-zoom head."""

import re
import time
from collections import deque
from collections.abc import Mapping
from typing import Literal
from xml.sax.saxutils import escape

import cv2
import numpy as np

from roundsman.demo.cameras.pictures import Picture, Pictures, pick
from roundsman.frames import read_frame

Miss = Literal["neighbour", "stuck"]

PAN_APART_DEG = 5.0
DEFOCUS = 0.012  # of the picture's width, on arriving
_ISAPI = 'version="2.0" xmlns="http://www.hikvision.com/ver20/XMLSchema"'


class Turret:
    """It sets off `start_s` after the order. While it travels the picture slides and smears; then the focus closes in.

    Each move takes the next of `misses`, if any. A miss is reported as a success, at the position that was asked for,
    unless `admits_misses`. With `tells_status` off, it answers no question about its position. `isapi_path` is
    where it takes Hikvision's commands, which is elsewhere behind a recorder.
    """

    def __init__(
        self,
        presets: Mapping[str, Pictures],
        *,
        start_s: float = 0.0,
        travel_s: float = 0.3,
        focus_s: float = 0.2,
        admits_misses: bool = False,
        tells_status: bool = True,
        isapi_path: str = "ISAPI/PTZCtrl/channels/1",
    ) -> None:
        self.presets = dict(presets)
        self.start_s, self.travel_s, self.focus_s = start_s, travel_s, focus_s
        self.admits_misses, self.tells_status, self.isapi_path = admits_misses, tells_status, isapi_path
        self.misses: deque[Miss | None] = deque()
        self.moves = 0
        self._origin = self._end = self._asked = self._turn = 0
        self._started = -float("inf")

    @property
    def at(self) -> str:
        """The preset that it really points at, or is on its way to."""
        return list(self.presets)[self._end]

    @property
    def moving(self) -> bool:
        return self._started <= time.monotonic() < self._started + self.travel_s

    @property
    def reported_pan_deg(self) -> float:
        end = self._end if self.admits_misses else self._asked
        share = min(1.0, max(0.0, time.monotonic() - self._started) / max(self.travel_s, 1e-9))
        return PAN_APART_DEG * (self._origin + share * (end - self._origin))

    def go_to(self, number: int) -> None:
        self.moves += 1
        self._asked = number - 1
        miss = self.misses.popleft() if self.misses else None
        neighbour = number if number < len(self.presets) else max(0, number - 2)
        end = {None: self._asked, "neighbour": neighbour, "stuck": self._end}[miss]
        if end != self._end:
            self._origin, self._end, self._started = self._end, end, time.monotonic() + self.start_s

    def answer_isapi(self, method: str, path: str) -> str | None:
        """Hikvision's XML, with angles in tenths of a degree; None for a request that it does not know."""

        def position(pan_deg: float) -> str:
            angles = f"<elevation>100</elevation><azimuth>{round(10 * pan_deg)}</azimuth>"
            return f"<AbsoluteHigh>{angles}<absoluteZoom>40</absoluteZoom></AbsoluteHigh>" * self.tells_status

        asked = f"{method} {path.removeprefix(f'{self.isapi_path}/')}"
        if asked == "GET presets":
            presets = "".join(
                f"<PTZPreset><enabled>true</enabled><id>{index + 1}</id><presetName>{escape(name)}</presetName>"
                f"{position(PAN_APART_DEG * index)}</PTZPreset>"
                for index, name in enumerate(self.presets)
            )
            return f"<PTZPresetList {_ISAPI}>{presets}</PTZPresetList>"
        if asked == "GET status" and self.tells_status:
            return f"<PTZStatus {_ISAPI}>{position(self.reported_pan_deg)}</PTZStatus>"
        if (found := re.fullmatch(r"PUT presets/(\d+)/goto", asked)) and 1 <= int(found[1]) <= len(self.presets):
            self.go_to(int(found[1]))
            return (
                f"<ResponseStatus {_ISAPI}><statusCode>1</statusCode><statusString>OK</statusString></ResponseStatus>"
            )
        return None

    def picture(self) -> Picture:
        self._turn += 1
        views, elapsed_s = list(self.presets.values()), time.monotonic() - self._started
        if elapsed_s < 0:
            return pick(views[self._origin], self._turn)
        if elapsed_s >= self.travel_s + self.focus_s:
            return pick(views[self._end], self._turn)
        share = elapsed_s / self.travel_s if elapsed_s < self.travel_s else 1.0
        picture = pick(views[self._origin if share < 0.5 else self._end], self._turn)
        pixels = read_frame(picture).pixels if isinstance(picture, bytes) else picture
        width = pixels.shape[1]
        if share < 1:
            return cv2.blur(np.roll(pixels, round(-share * width), axis=1), (1 + width // 20, 1))
        left = 1 - (elapsed_s - self.travel_s) / self.focus_s
        return cv2.GaussianBlur(pixels, (0, 0), 0.5 + DEFOCUS * width * left)
