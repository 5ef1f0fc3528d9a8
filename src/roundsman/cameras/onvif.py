"""Asking one given camera, through ONVIF, where its pictures are. Nothing is broadcast."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from roundsman.cameras.camera import CameraError, Shot
from roundsman.cameras.documents import number, text
from roundsman.cameras.onvif_head import OnvifHead
from roundsman.cameras.polled import PolledCamera
from roundsman.cameras.rtsp import open_stream
from roundsman.cameras.session import NotOfferedError, Session
from roundsman.cameras.settings import CameraSettings
from roundsman.cameras.snapshots import SnapshotCamera
from roundsman.cameras.soap import DEVICE, MEDIA, MEDIA2, PTZ, DeclinedError, Soap

WEB_PORTS = {"http": 80, "https": 443}
# What each media service is asked with, the newer first: the older cannot describe an H.265 profile.
PROFILE_FIELDS = {MEDIA2: "<Type>All</Type>", MEDIA: ""}
STREAM_FIELDS = {
    MEDIA2: "<Protocol>RTSP</Protocol>",
    MEDIA: "<StreamSetup><tt:Stream>RTP-Unicast</tt:Stream><tt:Transport><tt:Protocol>RTSP</tt:Protocol></tt:Transport>"
    "</StreamSetup>",
}


@dataclass(frozen=True)
class _Profile:
    token: str
    name: str
    sensor: str
    pixels: float
    turns: bool

    @classmethod
    def of(cls, listed: Element) -> "_Profile":
        def part(name: str) -> Element:
            return next(iter(listed.findall(f"{name}Configuration") or listed.findall(f"*/{name}")), Element(""))

        width, height = (number(text(part("VideoEncoder"), f"Resolution/{side}")) or 0 for side in ("Width", "Height"))
        sensor = text(part("VideoSource"), "SourceToken")
        return cls(listed.get("token", ""), text(listed, "Name"), sensor, width * height, bool(part("PTZ").tag))

    @property
    def field(self) -> str:
        return f"<ProfileToken>{escape(self.token)}</ProfileToken>"


@dataclass(frozen=True)
class _Offer:
    """What the camera has told of itself."""

    services: dict[str, str]  # their addresses, as it gives them
    media: str  # which service listed the profiles
    viewed: _Profile
    turned: _Profile  # only one with a PTZ configuration may be named in a move


class OnvifCamera(PolledCamera):
    def __init__(self, settings: CameraSettings, folder: Path) -> None:
        super().__init__(settings)
        parts = urlsplit(settings.url)
        path = parts.path if parts.path.strip("/") else "/onvif/device_service"
        self._device = parts._replace(scheme=parts.scheme.replace("onvif", "http"), path=path)
        self._folder, self._session = folder, Session(settings, folder)
        self._soap = Soap(settings, self._session, self._device.geturl())
        self._offer: _Offer | None = None
        self._url: str | None = None  # that last gave a frame
        self._stream: tuple[str, PolledCamera] | None = None  # stays open through a failure, as it may just be slow

    def take(self, deadline: float, patience_s: float = 0.0) -> Shot:
        try:
            if self._url:
                return self._take_from(self._url, deadline, patience_s)
            failure = CameraError("the camera gives neither a snapshot nor a stream address through ONVIF")
            for way in ("snapshot", "stream")[:: 1 if self.settings.prefer == "snapshot" else -1]:
                try:
                    if url := self._address_of(way, deadline):
                        return self._take_from(url, deadline, patience_s)
                except NotOfferedError as error:  # many give an address for what they do not have
                    failure = error
            raise failure
        except CameraError:
            self._offer = self._url = None  # its addresses may have changed, or may not outlast a restart
            raise

    def head(self) -> OnvifHead:
        offer = self._ask(self.deadline())
        if PTZ not in offer.services:
            self._offer = None
            raise CameraError("the camera offers no pan, tilt or zoom through ONVIF, so it has no presets")
        url = self._reachable(offer.services[PTZ], offer.services)
        return OnvifHead(self._soap, url, offer.turned.field, self.deadline)

    def close(self) -> None:
        super().close()
        self._session.close()
        self._close_stream()

    def _take_from(self, url: str, deadline: float, patience_s: float) -> Shot:
        if url.startswith("http"):
            shot = SnapshotCamera(self.settings, self._session, url).take(deadline)
            self._close_stream()
        else:
            if (stream := self._stream) is None or stream[0] != url:
                self._close_stream()
                self._stream = stream = url, open_stream(self.settings, self._folder, url)
            self.pause(0)
            shot = stream[1].take(deadline, patience_s)
        self._url = url
        return shot

    def _close_stream(self) -> None:
        if stream := self._stream:
            self._stream = None
            stream[1].close()

    def _address_of(self, way: str, deadline: float) -> str | None:
        offer = self._ask(deadline)
        name, fields = ("GetSnapshotUri", "") if way == "snapshot" else ("GetStreamUri", STREAM_FIELDS[offer.media])
        media = self._reachable(offer.services[offer.media], offer.services)
        try:
            url = text(self._soap.call(media, offer.media, name, deadline, fields + offer.viewed.field), ".//Uri")
        except DeclinedError:
            return None
        return self._reachable(url, offer.services) if url else None

    def _ask(self, deadline: float) -> _Offer:
        if self._offer:
            return self._offer
        services = self._services(deadline)
        failure = CameraError("the camera offers no ONVIF media service (Profile S or T); use its rtsp:// address")
        for media in (each for each in PROFILE_FIELDS if each in services):
            url = self._reachable(services[media], services)
            try:
                listed = self._soap.call(url, media, "GetProfiles", deadline, PROFILE_FIELDS[media])
                profiles = [_Profile.of(each) for each in listed.iter("Profiles")]
                viewed = _chosen(profiles, self.settings.profile)
            except DeclinedError as error:
                failure = error
                continue
            turned = next((each for each in [viewed, *profiles] if each.turns and each.sensor == viewed.sensor), viewed)
            self._offer = _Offer(services, media, viewed, turned)
            return self._offer
        raise failure

    def _services(self, deadline: float) -> dict[str, str]:
        """Their addresses, by namespace. The oldest cameras know only the second call, which omits newer services."""
        url, brief = self._device.geturl(), "<IncludeCapability>false</IncludeCapability>"
        with suppress(DeclinedError):
            listed = self._soap.call(url, DEVICE, "GetServices", deadline, brief).iter("Service")
            if found := {text(each, "Namespace"): text(each, "XAddr") for each in listed if text(each, "XAddr")}:
                return found
        able = self._soap.call(url, DEVICE, "GetCapabilities", deadline, "<Category>All</Category>")
        names = {DEVICE: "Device", MEDIA: "Media", PTZ: "PTZ"}
        return {service: at for service, name in names.items() if (at := text(able, f".//Capabilities/{name}/XAddr"))}

    def _reachable(self, offered: str, services: dict[str, str]) -> str:
        """An address that the camera gave, on the host that the settings name.

        Behind a router a camera gives its inner address, and the password must not go to any other host.
        """
        try:
            parts, own = urlsplit(offered), urlsplit(services.get(DEVICE, "http:"))
            is_own = (parts.port or WEB_PORTS.get(parts.scheme)) == (own.port or WEB_PORTS.get(own.scheme))
        except ValueError:
            raise CameraError("the camera gives a damaged address through ONVIF") from None
        if parts.scheme not in ("http", "https", "rtsp", "rtsps"):
            raise CameraError(
                f"the camera gives an address that begins with {parts.scheme[:10]}://, which is not taken"
            )
        scheme, place = self._device.scheme, self._device.netloc
        if parts.scheme.startswith("rtsp") or not (is_own or (scheme, parts.scheme) == ("https", "http")):
            host = self._device.hostname or ""
            scheme, place = parts.scheme, (f"[{host}]" if ":" in host else host) + f":{parts.port}" * bool(parts.port)
        return urlunsplit((scheme, place, parts.path, parts.query, ""))


def _chosen(profiles: list[_Profile], wanted: str | None) -> _Profile:
    """Another sensor of the same device shows another view, so only the first one's profiles compete."""
    if wanted:
        found = [each for each in profiles if wanted.casefold() in (each.name.casefold(), each.token.casefold())]
    else:
        first = next((each.sensor for each in profiles if each.sensor), "")  # a profile may be of sound alone
        found = [each for each in profiles if each.sensor == first]
    if not found:
        names = ", ".join(f'"{each.name[:40]}"' for each in profiles[:40]) or "none"
        raise DeclinedError(f'the camera has no profile "{wanted or ""}"; it has {names}')
    return max(found, key=lambda each: each.pixels)


def open_camera(settings: CameraSettings, folder: Path, receipts: Collection[str]) -> OnvifCamera:
    return OnvifCamera(settings, folder)
