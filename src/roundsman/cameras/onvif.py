"""Asking one given camera, through ONVIF, where its pictures are, and turning it. Nothing is broadcast."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from roundsman.cameras.camera import CameraError, Shot
from roundsman.cameras.documents import number, text
from roundsman.cameras.polled import PolledCamera
from roundsman.cameras.presets import Position, Preset, Status
from roundsman.cameras.rtsp import open_stream
from roundsman.cameras.session import Session
from roundsman.cameras.settings import CameraSettings
from roundsman.cameras.snapshots import SnapshotCamera
from roundsman.cameras.soap import DEVICE, MEDIA, PTZ, DeclinedError, Soap

STREAM_SETUP = (
    "<StreamSetup><tt:Stream>RTP-Unicast</tt:Stream><tt:Transport><tt:Protocol>RTSP</tt:Protocol></tt:Transport>"
    "</StreamSetup>"
)


@dataclass(frozen=True)
class _Offer:
    """What the camera has told of itself."""

    profile: str  # as an XML field
    ptz_url: str | None
    picture_url: str


class OnvifCamera(PolledCamera):
    def __init__(self, settings: CameraSettings, folder: Path) -> None:
        super().__init__(settings)
        parts = urlsplit(settings.url)
        path = parts.path if parts.path.strip("/") else "/onvif/device_service"
        self._device = parts._replace(scheme=parts.scheme.replace("onvif", "http"), path=path)
        self._folder, self._session = folder, Session(settings, folder)
        self._soap = Soap(settings, self._session, self._device.geturl())
        self._offer: _Offer | None = None
        self._source: tuple[str, PolledCamera] | None = None

    def take(self, deadline: float, patience_s: float = 0.0) -> Shot:
        url = self._ask(deadline).picture_url
        if self._source is None or self._source[0] != url:
            if self._source and not isinstance(self._source[1], SnapshotCamera):  # which shares the session
                self._source[1].close()
            snapshots = url.startswith("http")
            source = (
                SnapshotCamera(self.settings, self._session, url)
                if snapshots
                else open_stream(self.settings, self._folder, url)
            )
            self._source = url, source
        self.pause(0)
        try:
            return self._source[1].take(deadline, patience_s)
        except CameraError:
            self._offer = None  # its addresses may have changed, or may not outlast a restart
            raise

    def head(self) -> "OnvifHead":
        offer = self._ask(self.deadline())
        if offer.ptz_url is None:
            self._offer = None
            raise CameraError("the camera offers no pan, tilt or zoom through ONVIF, so it has no presets")
        url = offer.ptz_url
        return OnvifHead(lambda name, fields: self._soap.call(url, PTZ, name, self.deadline(), offer.profile + fields))

    def close(self) -> None:
        super().close()
        self._session.close()
        if self._source:
            self._source[1].close()

    def _ask(self, deadline: float) -> _Offer:
        if self._offer:
            return self._offer
        able = self._soap.call(self._device.geturl(), DEVICE, "GetCapabilities", deadline, "<Category>All</Category>")
        own, media, ptz = (text(able, f".//Capabilities/{name}/XAddr") for name in ("Device", "Media", "PTZ"))
        if not media:
            raise CameraError("the camera offers no ONVIF media service (Profile S); use its rtsp:// address")
        media = self._reachable(media, own)
        token = self._profile(self._soap.call(media, MEDIA, "GetProfiles", deadline).findall(".//Profiles"))
        profile = f"<ProfileToken>{escape(token)}</ProfileToken>"
        ways = [("GetSnapshotUri", profile), ("GetStreamUri", STREAM_SETUP + profile)]
        for name, fields in ways[:: 1 if self.settings.prefer == "snapshot" else -1]:
            try:
                url = text(self._soap.call(media, MEDIA, name, deadline, fields), ".//Uri")
            except DeclinedError:
                continue
            if url:
                self._offer = _Offer(profile, self._reachable(ptz, own) if ptz else None, self._reachable(url, own))
                return self._offer
        raise CameraError("the camera gives neither a snapshot nor a stream address through ONVIF")

    def _profile(self, profiles: list[Element]) -> str:
        def pixels(profile: Element) -> float:
            width, height = (text(profile, f"VideoEncoderConfiguration/Resolution/{n}") for n in ("Width", "Height"))
            return (number(width) or 0) * (number(height) or 0)

        wanted = (self.settings.profile or "").casefold()
        # Another sensor of the same device shows another view, so only the first one's profiles compete.
        sensors = [text(profile, "VideoSourceConfiguration/SourceToken") for profile in profiles]
        found = [
            profile
            for profile, sensor in zip(profiles, sensors, strict=True)
            if (
                wanted in (text(profile, "Name").casefold(), profile.get("token", "").casefold())
                if wanted
                else sensor == sensors[0]
            )
        ]
        if not found:
            names = ", ".join(f'"{text(profile, "Name")[:40]}"' for profile in profiles[:40]) or "none"
            raise CameraError(f'the camera has no profile "{self.settings.profile or ""}"; it has {names}')
        return max(found, key=pixels).get("token", "")

    def _reachable(self, offered: str, own: str) -> str:
        """An address that the camera gave, on the host that the settings name.

        Behind a router a camera gives its inner address, and the password must not go to any other host.
        """
        try:
            parts = urlsplit(offered)
            port, own_port = parts.port, urlsplit(own).port
        except ValueError:
            raise CameraError("the camera gives a damaged address through ONVIF") from None
        if parts.scheme not in ("http", "https", "rtsp", "rtsps"):
            raise CameraError(
                f"the camera gives an address that begins with {parts.scheme[:10]}://, which is not taken"
            )
        scheme, place = self._device.scheme, self._device.netloc
        if parts.scheme.startswith("rtsp") or (scheme == "http" and (port or 80) != (own_port or 80)):
            host = self._device.hostname or ""
            scheme, place = parts.scheme, (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
        return urlunsplit((scheme, place, parts.path, parts.query, ""))


class OnvifHead:
    def __init__(self, call: Callable[[str, str], Element]) -> None:
        self._call = call

    def presets(self) -> list[Preset]:
        return [
            Preset(preset.get("token", ""), text(preset, "Name"), _position(preset.find("PTZPosition")))
            for preset in self._call("GetPresets", "").iter("Preset")
        ]

    def go_to(self, preset: Preset) -> None:
        self._call("GotoPreset", f"<PresetToken>{escape(preset.token)}</PresetToken>")

    def status(self) -> Status:
        try:
            status = self._call("GetStatus", "")
        except DeclinedError:
            return Status()
        moving = any("MOVING" in "".join(part.itertext()).upper() for part in status.iter("MoveStatus"))
        return Status(moving, _position(status.find(".//Position")))


def _position(element: Element | None) -> Position | None:
    """ONVIF's pan and tilt run from -1 to 1, which is taken for a full turn and half of one."""
    if element is None or (aim := element.find("PanTilt")) is None:
        return None
    pan, tilt, zoom = number(aim.get("x")), number(aim.get("y")), element.find("Zoom")
    if pan is None or tilt is None or max(abs(pan), abs(tilt)) > 1:
        return None
    return Position(180 * pan, 90 * tilt, 0.0 if zoom is None else number(zoom.get("x")) or 0.0)


def open_camera(settings: CameraSettings, folder: Path, receipts: Collection[str]) -> OnvifCamera:
    return OnvifCamera(settings, folder)
