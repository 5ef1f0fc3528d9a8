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
PROFILES = {"Profile_2": ("subStream", 640, 360, 102), "Profile_1": ("mainStream", 1920, 1080, 101)}

_ENVELOPE = (
    '<env:Envelope xmlns:env="http://www.w3.org/2003/05/soap-envelope" xmlns:tt="http://www.onvif.org/ver10/schema" '
    'xmlns:ter="http://www.onvif.org/ver10/error"><env:Body>{}</env:Body></env:Envelope>'
)


def answer(camera: SimulatedCamera, request: bytes) -> tuple[int, str]:
    """The HTTP status and the envelope."""
    envelope = fromstring(request)
    asked = envelope.findall("{*}Body/*")[0]
    service, _, name = asked.tag[1:].partition("}")
    now = datetime.fromtimestamp(time.time() + camera.clock_skew_s, UTC)
    if name == "GetSystemDateAndTime":
        clock = _fields(Hour=now.hour, Minute=now.minute, Second=now.second)
        date = _fields(Year=now.year, Month=now.month, Day=now.day)
        content: str | None = (
            f"<SystemDateAndTime>{_fields(UTCDateTime=_fields(Time=clock, Date=date))}</SystemDateAndTime>"
        )
    elif camera.auth and not camera.count_login(_is_signed(camera, envelope, now)):
        return _fault("NotAuthorized", "Sender not Authorized")
    elif service.endswith("ptz/wsdl"):
        content = _turn(camera.turret, name, asked) if camera.turret else None
    else:
        content = _describe(camera, name, asked)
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


def _is_signed(camera: SimulatedCamera, envelope: Element, now: datetime) -> bool:
    username, password, nonce, created = (
        envelope.findtext(f".//{{*}}UsernameToken/{{*}}{name}", "")
        for name in ("Username", "Password", "Nonce", "Created")
    )
    right = hashlib.sha1(base64.b64decode(nonce) + f"{created}{camera.password}".encode()).digest()
    signed = username == camera.username and base64.b64decode(password) == right
    return signed and abs((datetime.fromisoformat(created) - now).total_seconds()) < TOKEN_LIFE_S


def _describe(camera: SimulatedCamera, name: str, asked: Element) -> str | None:
    root = f"http://camera.invalid/{camera.address.partition('/')[2]}"
    if name == "GetCapabilities":
        services = {"Device": "device_service", "Media": "Media"} | ({"PTZ": "PTZ"} if camera.turret else {})
        offered = {service: _fields(XAddr=f"{root}/onvif/{path}") for service, path in services.items()}
        return f"<Capabilities>{_fields(**offered)}</Capabilities>"
    if name == "GetProfiles":
        return "".join(
            f'<Profiles token="{token}">'
            + _fields(Name=title, VideoEncoderConfiguration=_fields(Resolution=_fields(Width=width, Height=height)))
            + "</Profiles>"
            for token, (title, width, height, _) in PROFILES.items()
        )
    profile = PROFILES.get(asked.findtext("{*}ProfileToken", ""))
    if name == "GetSnapshotUri" and profile and camera.gives_snapshots:
        return f"<MediaUri>{_fields(Uri=f'{root}/ISAPI/Streaming/channels/{profile[3]}/picture')}</MediaUri>"
    if name == "GetStreamUri" and profile and camera.stream_url:
        return f"<MediaUri>{_fields(Uri=escape(camera.stream_url))}</MediaUri>"
    return None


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
