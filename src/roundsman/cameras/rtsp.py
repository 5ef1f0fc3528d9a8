"""RTSP cameras, over TCP, where no packet goes missing."""

import ssl
from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote

import av
from av.container import InputContainer

from roundsman.cameras.addresses import place_of, shown
from roundsman.cameras.camera import NO_LOGIN, WRONG_LOGIN, CameraError, Fault
from roundsman.cameras.connection import tls_context
from roundsman.cameras.session import NotOfferedError
from roundsman.cameras.settings import CameraSettings
from roundsman.cameras.streams import PROMPT, StreamCamera
from roundsman.settings import format_duration

LONGEST_LOGIN = 127  # FFmpeg cuts a longer one short, and the camera would count that as a wrong password


def open_stream(settings: CameraSettings, folder: Path, url: str) -> StreamCamera:
    scheme, _, rest = url.partition("://")

    def connect() -> InputContainer:
        options = PROMPT | {"rtsp_transport": "tcp", "allowed_media_types": "video"}
        options |= {"timeout": str(int(settings.timeout * 1e6))}
        options |= _tls_options(settings, folder) if scheme == "rtsps" else {}
        address = f"{scheme}://{_login(settings)}{rest}"
        return av.open(
            address, "r", "rtsp", container_options=options, timeout=settings.timeout, metadata_errors="ignore"
        )

    def explain(error: Exception) -> CameraError:
        place = place_of(url)
        if isinstance(error, av.error.HTTPUnauthorizedError):
            if settings.username is None:
                return CameraError(NO_LOGIN)
            return CameraError(f"{WRONG_LOGIN}; for a stream, its Digest algorithm must be MD5", Fault.REFUSED)
        if isinstance(error, av.error.HTTPForbiddenError):
            return CameraError("this user may not view the stream, or the camera has locked this machine out")
        if isinstance(error, av.error.HTTPNotFoundError | av.error.HTTPBadRequestError):
            return NotOfferedError("the camera has no stream at this path; check the path and the channel")
        if isinstance(error, av.error.HTTPClientError):  # FFmpeg does not say which; 453 is "not enough bandwidth"
            return CameraError("the camera turns the stream down; it may have too many viewers, or no such channel")
        if isinstance(error, av.error.ExitError | TimeoutError):
            why = f"no answer within {format_duration(settings.timeout)}"
        elif isinstance(error, av.error.InvalidDataError):
            why = "it broke off, or does not speak RTSP"
        else:
            why = str(getattr(error, "strerror", None) or "no connection").lower()
        if scheme == "rtsps" and why == "input/output error":
            why = "its name is unknown, or its certificate is not trusted; give ca_file or certificate_file"
        return CameraError(f"{place} cannot be reached: {why}", Fault.UNREACHABLE)

    return StreamCamera(settings, shown(url), connect, explain)


def _login(settings: CameraSettings) -> str:
    if settings.username is None:
        return ""
    login = f"{quote(settings.username, safe='')}:{quote(settings.secret() or '', safe='')}"
    if len(login) > LONGEST_LOGIN:
        raise CameraError(f"for RTSP, name and password may take {LONGEST_LOGIN} characters, each sign counting as 3")
    return f"{login}@"


def _tls_options(settings: CameraSettings, folder: Path) -> dict[str, str]:
    tls_context(settings, folder)  # refuses a missing or wrong file by name
    name = settings.ca_file or settings.certificate_file
    trusted = str(folder / name) if name else ssl.get_default_verify_paths().cafile
    return {"tls_verify": str(int(settings.verify_tls))} | ({"ca_file": trusted} if trusted else {})


def open_camera(settings: CameraSettings, folder: Path, receipts: Collection[str]) -> StreamCamera:
    return open_stream(settings, folder, settings.url)
