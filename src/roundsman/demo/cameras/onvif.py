"""A simulated camera's ONVIF services. Like a camera behind a router, it gives out a host name that is no use."""

import base64
import hashlib
import time
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, fromstring
from xml.sax.saxutils import escape

from roundsman.demo.cameras.device import SimulatedCamera
from roundsman.demo.cameras.turret import PAN_APART_DEG, Turret

TOKEN_LIFE_S = 10
DEVICE, MEDIA, MEDIA2, PTZ = (
    f"http://www.onvif.org/{name}/wsdl" for name in ("ver10/device", "ver10/media", "ver20/media", "ver20/ptz")
)
OPEN_TO_ALL = ("GetSystemDateAndTime", "GetServices", "GetCapabilities")
# Each one's name, size and stream. Only the small one may be named in a move.
PROFILES = {"Profile_2": ("subStream", 640, 360, 102), "Profile_1": ("mainStream", 1920, 1080, 101)}
TURNING_PROFILE, MAIN_PROFILE = PROFILES

_ENVELOPE = (
    '<env:Envelope xmlns:env="http://www.w3.org/2003/05/soap-envelope" xmlns:tt="http://www.onvif.org/ver10/schema" '
    'xmlns:ter="http://www.onvif.org/ver10/error"><env:Body>{}</env:Body></env:Envelope>'
)


def answer(camera: SimulatedCamera, request: bytes, path: str, authorization: str | None) -> tuple[int, str]:
    """The HTTP status and the envelope. A 401 goes out with the camera's challenge."""
    envelope = fromstring(request)
    asked = envelope.findall("{*}Body/*")[0]
    service, _, name = asked.tag[1:].partition("}")
    now = datetime.fromtimestamp(time.time() + camera.clock_skew_s, UTC)
    is_open = name in OPEN_TO_ALL and not (camera.hides_clock and name == "GetSystemDateAndTime")
    if camera.auth and not is_open and not _lets_in(camera, envelope, now, path, authorization):
        wants_digest = "digest" in camera.onvif_logins or name in OPEN_TO_ALL
        return (401, "") if wants_digest else _fault("NotAuthorized", "Sender not Authorized")
    if name == "GotoPreset" and not camera.may_turn:
        return _fault("NotAuthorized", "Sender not Authorized")
    if service == PTZ and asked.findtext("{*}ProfileToken") != TURNING_PROFILE:
        return _fault("NoPTZProfile", "The requested profile token does not reference a PTZ configuration")
    content: str | None = None
    if service == DEVICE:
        content = _introduce(camera, name, now)
    elif service == PTZ and camera.turret:
        content = _turn(camera.turret, name, asked)
    elif service in _services(camera):
        content = _describe(camera, name, asked, is_newer=service == MEDIA2)
    if content is None:
        return _fault("ActionNotSupported", "Optional Action Not Implemented")
    return 200, _ENVELOPE.format(f'<{name}Response xmlns="{service}">{content}</{name}Response>')


def _fields(**fields: object) -> str:
    return "".join(f"<tt:{name}>{value}</tt:{name}>" for name, value in fields.items())


def _fault(code: str, reason: str) -> tuple[int, str]:
    return 400, _ENVELOPE.format(
        f"<env:Fault><env:Code><env:Value>env:Sender</env:Value><env:Subcode><env:Value>ter:{code}</env:Value>"
        f"</env:Subcode></env:Code><env:Reason><env:Text>{reason}</env:Text></env:Reason></env:Fault>"
    )


def _lets_in(camera: SimulatedCamera, envelope: Element, now: datetime, path: str, authorization: str | None) -> bool:
    """It is strict about what a client should not do: give a login in both ways at once."""
    if envelope.find(".//{*}UsernameToken") is None:
        return "digest" in camera.onvif_logins and camera.lets_in("POST", path, authorization)
    return (
        "token" in camera.onvif_logins and not authorization and camera.count_login(_is_signed(camera, envelope, now))
    )


def _is_signed(camera: SimulatedCamera, envelope: Element, now: datetime) -> bool:
    username, password, nonce, created = (
        envelope.findtext(f".//{{*}}UsernameToken/{{*}}{name}", "")
        for name in ("Username", "Password", "Nonce", "Created")
    )
    right = hashlib.sha1(base64.b64decode(nonce) + f"{created}{camera.password}".encode()).digest()
    signed = username == camera.username and base64.b64decode(password) == right
    return signed and abs((datetime.fromisoformat(created) - now).total_seconds()) < TOKEN_LIFE_S


def _root(camera: SimulatedCamera) -> str:
    return f"http://camera.invalid/{camera.address.partition('/')[2]}"


def _services(camera: SimulatedCamera) -> dict[str, str]:
    """By namespace, the name that each has in its address."""
    media = dict([(MEDIA, "Media"), (MEDIA2, "Media2")][version - 1] for version in camera.onvif_media)
    return {DEVICE: "Device"} | media | ({PTZ: "PTZ"} if camera.turret else {})


def _introduce(camera: SimulatedCamera, name: str, now: datetime) -> str | None:
    services, root = _services(camera), f"{_root(camera)}/onvif"
    if name == "GetSystemDateAndTime":
        clock = _fields(Hour=now.hour, Minute=now.minute, Second=now.second)
        date = _fields(Year=now.year, Month=now.month, Day=now.day)
        return f"<SystemDateAndTime>{_fields(UTCDateTime=_fields(Time=clock, Date=date))}</SystemDateAndTime>"
    if name == "GetServices" and MEDIA2 in services:
        return "".join(
            f"<Service><Namespace>{space}</Namespace><XAddr>{root}/{title}</XAddr></Service>"
            for space, title in services.items()
        )
    if name == "GetCapabilities":
        offered = {title: _fields(XAddr=f"{root}/{title}") for space, title in services.items() if space != MEDIA2}
        return f"<Capabilities>{_fields(**offered)}</Capabilities>"
    return None


def _describe(camera: SimulatedCamera, name: str, asked: Element, *, is_newer: bool) -> str | None:
    """Where it has both services its main stream is H.265, which the older one leaves out."""
    hidden = MAIN_PROFILE if 2 in camera.onvif_media and not is_newer else None
    profiles = {token: each for token, each in PROFILES.items() if token != hidden}
    if name == "GetProfiles":
        whole = not is_newer or asked.findtext("{*}Type") == "All"
        listed = [_profile(token, is_newer=is_newer, whole=whole) for token in profiles]
        return "".join([f'<Profiles token="Sound">{_fields(Name="microphone")}</Profiles>', *listed])
    profile, url = profiles.get(asked.findtext("{*}ProfileToken", "")), None
    protocol = asked.findtext("{*}Protocol" if is_newer else "{*}StreamSetup/{*}Transport/{*}Protocol")
    if name == "GetSnapshotUri" and profile and camera.gives_snapshots:
        last = "picture" if camera.gives_snapshots is True else "nothing"
        url = f"{_root(camera)}/ISAPI/Streaming/channels/{profile[3]}/{last}"
    elif name == "GetStreamUri" and profile and protocol == "RTSP":
        url = camera.stream_url
    return url and (f"<Uri>{escape(url)}</Uri>" if is_newer else f"<MediaUri>{_fields(Uri=escape(url))}</MediaUri>")


def _profile(token: str, *, is_newer: bool, whole: bool) -> str:
    title, width, height, _ = PROFILES[token]
    parts = {
        "VideoSource": _fields(SourceToken="VideoSource_1"),
        "VideoEncoder": _fields(Resolution=_fields(Width=width, Height=height)),
    } | ({"PTZ": _fields(NodeToken="PTZNode_1")} if token == TURNING_PROFILE else {})
    if not is_newer:
        older = {f"{name}Configuration": part for name, part in parts.items()}
        return f'<Profiles token="{token}">{_fields(Name=title, **older)}</Profiles>'
    configurations = "".join(f"<{name}>{part}</{name}>" for name, part in parts.items()) * whole
    return f'<Profiles token="{token}"><Name>{title}</Name><Configurations>{configurations}</Configurations></Profiles>'


def _turn(turret: Turret, name: str, asked: Element) -> str | None:
    def position(tag: str, pan_deg: float) -> str:
        aim = f'<tt:PanTilt x="{(pan_deg / 180 + 1) % 2 - 1}" y="0.1"/><tt:Zoom x="0.2"/>'
        return _fields(**{tag: aim}) * turret.tells_status

    if name == "GetPresets":
        return "".join(
            f'<Preset token="{index + 1}">{_fields(Name=escape(title))}'
            f"{position('PTZPosition', PAN_APART_DEG * index)}</Preset>"
            for index, title in enumerate(turret.presets)
        )
    if name == "GetStatus" and turret.tells_status:
        motion = _fields(MoveStatus=_fields(PanTilt="MOVING" if turret.moving else "IDLE", Zoom="IDLE"))
        return f"<PTZStatus>{position('Position', turret.reported_pan_deg)}{motion}</PTZStatus>"
    token = asked.findtext("{*}PresetToken", "")
    if name == "GotoPreset" and token.isdecimal() and 1 <= int(token) <= len(turret.presets):
        turret.go_to(int(token))
        return ""
    return None
