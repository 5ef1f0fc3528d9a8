"""ONVIF's pan-tilt-zoom commands."""

from collections.abc import Callable
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from roundsman.cameras.documents import number, text
from roundsman.cameras.presets import Position, Preset, Status
from roundsman.cameras.soap import PTZ, DeclinedError, Soap

GENERIC = "PositionGenericSpace"
# The degrees in one unit of pan and of tilt. The generic space runs from -1 to 1: taken for a turn, and half of one.
SPACES_DEG = {GENERIC: (180.0, 90.0), "SphericalPositionSpaceDegrees": (1.0, 1.0)}


class OnvifHead:
    def __init__(self, soap: Soap, url: str, profile_field: str, deadline: Callable[[], float]) -> None:
        self._soap, self._url, self._profile, self._deadline = soap, url, profile_field, deadline
        self._spaces: set[str] = set()  # that the presets are placed in

    def presets(self) -> list[Preset]:
        listed = list(self._ask("GetPresets").iter("Preset"))
        self._spaces = {_space(aim) for preset in listed for aim in preset.iter("PanTilt")}
        return [
            Preset(each.get("token", ""), text(each, "Name"), _position(each.find("PTZPosition"))) for each in listed
        ]

    def go_to(self, preset: Preset) -> None:
        fields = f"{self._profile}<PresetToken>{escape(preset.token)}</PresetToken>"
        self._soap.command(self._url, PTZ, "GotoPreset", self._deadline(), fields)

    def status(self) -> Status:
        try:
            status = self._ask("GetStatus")
        except DeclinedError:
            return Status()
        moving = any("MOVING" in "".join(part.itertext()).upper() for part in status.iter("MoveStatus"))
        # Only the camera knows how one space maps onto another.
        comparable = len(self._spaces | {_space(aim) for aim in status.findall(".//Position/PanTilt")}) == 1
        return Status(moving, _position(status.find(".//Position")) if comparable else None)

    def _ask(self, name: str) -> Element:
        return self._soap.call(self._url, PTZ, name, self._deadline(), self._profile)


def _space(vector: Element) -> str:
    return vector.get("space", "").rpartition("/")[2] or GENERIC


def _position(element: Element | None) -> Position | None:
    if element is None or (aim := element.find("PanTilt")) is None or _space(aim) not in SPACES_DEG:
        return None
    pan, tilt, lens = number(aim.get("x")), number(aim.get("y")), element.find("Zoom")
    if pan is None or tilt is None or (_space(aim) == GENERIC and max(abs(pan), abs(tilt)) > 1):
        return None
    pan_deg, tilt_deg = SPACES_DEG[_space(aim)]
    zoom = number(lens.get("x")) if lens is not None and _space(lens) == GENERIC else None
    return Position(pan * pan_deg, tilt * tilt_deg, zoom or 0.0)
