"""Hikvision's pan-tilt-zoom commands."""

import re
from collections.abc import Callable
from typing import Self
from urllib.parse import quote
from xml.etree.ElementTree import Element

from roundsman.cameras.camera import CameraError
from roundsman.cameras.documents import MAX_DOCUMENT_BYTES, number, parse, text
from roundsman.cameras.presets import Position, Preset, Status
from roundsman.cameras.session import NOT_THERE, Session

NOT_OFFERED = (*NOT_THERE, 403)
ZOOM_SPAN = 300  # in tenths: about that of a usual 30x lens

_CHANNEL = re.compile(r"(.*)/ISAPI/([\w/]+?)/channels/(\d{1,6})", re.IGNORECASE)


class IsapiHead:
    def __init__(self, url: str, session: Session, deadline: Callable[[], float]) -> None:
        self._url, self._session, self._deadline = url, session, deadline

    @classmethod
    def beside(cls, picture_url: str, session: Session, deadline: Callable[[], float]) -> Self | None:
        """Stream 101 or 102 is channel 1. A camera's thermal sensor, its channel 2, sits on the first one's head."""
        if not (found := _CHANNEL.match(picture_url)):
            return None
        root, service, stream = found[1], found[2].lower(), int(found[3])
        channel = 1 if (service, stream) == ("thermal", 2) else stream // 100 or stream
        heads = "ContentMgmt/PTZCtrlProxy" if service.startswith("contentmgmt") else "PTZCtrl"  # a recorder's cameras
        return cls(f"{root}/ISAPI/{heads}/channels/{channel}", session, deadline)

    def presets(self) -> list[Preset]:
        if (listed := self._ask("GET", "presets")) is None:
            raise CameraError("the camera offers this user no presets")
        return [
            Preset(text(preset, "id"), text(preset, "presetName"), _position(preset))
            for preset in listed.iter("PTZPreset")
            if text(preset, "enabled") != "false"
        ]

    def go_to(self, preset: Preset) -> None:
        answer = self._ask("PUT", f"presets/{quote(preset.token, safe='')}/goto")
        if answer is None or text(answer, "statusCode") not in ("", "0", "1"):
            raise CameraError(f"the camera will not move to preset {preset}; this user may lack the right to turn it")

    def status(self) -> Status:
        answer = self._ask("GET", "status")
        return Status(position=None if answer is None else _position(answer))

    def _ask(self, method: str, path: str) -> Element | None:
        with self._session.request(method, f"{self._url}/{path}", self._deadline()) as answer:
            if answer.status in NOT_OFFERED:
                answer.notice()
                return None
            answer.check()
            return parse(answer.read(MAX_DOCUMENT_BYTES) or b"<empty/>")


def _position(element: Element) -> Position | None:
    pan, tilt, zoom = (number(text(element, f"AbsoluteHigh/{n}")) for n in ("azimuth", "elevation", "absoluteZoom"))
    return None if pan is None or tilt is None else Position(pan / 10, tilt / 10, (zoom or 0) / ZOOM_SPAN)
