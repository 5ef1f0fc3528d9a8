"""USB cameras: `usb://0`, or the device's path on Linux, or its name on Windows and macOS."""

import sys
from collections.abc import Collection
from pathlib import Path

import av
from av.container import InputContainer

from roundsman.cameras.camera import CameraError, Fault
from roundsman.cameras.settings import CameraSettings
from roundsman.cameras.streams import PROMPT, StreamCamera

WARM_UP_S = 1.0  # the first frames are dark or green, until the exposure has found its level


def device_for(name: str, platform: str = sys.platform) -> tuple[str, str]:
    """FFmpeg's driver, and what it calls the device."""
    if platform == "win32":
        if name.isdecimal():
            raise CameraError("on Windows, give a USB camera's name as Device Manager shows it: usb://NAME")
        return "dshow", f"video={name}"
    if platform == "darwin":
        return "avfoundation", f"{name}:none"
    return "v4l2", f"/dev/video{name}" if name.isdecimal() else f"/{name.lstrip('/')}"


def open_camera(settings: CameraSettings, folder: Path, receipts: Collection[str]) -> StreamCamera:
    def connect() -> InputContainer:
        driver, device = device_for(settings.url.partition("://")[2] or "0")
        options = PROMPT | {name: str(value) for name, value in settings.features.items()}
        return av.open(device, "r", driver, container_options=options, timeout=settings.timeout)

    def explain(error: Exception) -> CameraError:
        why = str(getattr(error, "strerror", None) or error).lower()
        if isinstance(error, FileNotFoundError):
            why = "no such camera is plugged in"
        elif isinstance(error, PermissionError):
            why = "this user may not use it; on Linux, add the user to the group 'video'"
        return CameraError(f"{settings.url} cannot be opened: {why}", Fault.UNREACHABLE)

    return StreamCamera(settings, settings.url, connect, explain, WARM_UP_S)
