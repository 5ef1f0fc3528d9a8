"""Frames in: every kind of camera, behind `Camera`. A new kind is one module and one line in `KINDS`."""

from __future__ import annotations

from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roundsman.cameras.camera import Camera
    from roundsman.cameras.settings import CameraSettings

# How an address begins, and the module whose `open_camera` takes it. Each is imported on first use.
KINDS = {
    "http": "snapshots",
    "https": "snapshots",
    "rtsp": "rtsp",
    "rtsps": "rtsp",
    "onvif": "onvif",
    "onvifs": "onvif",
    "usb": "usb",
    "genicam": "genicam",
    "folder": "folders",
}


def open_camera(settings: CameraSettings, folder: Path, receipts: Collection[str] = ()) -> Camera:
    """Does no I/O. Relative paths start at `folder`; `receipts` are those of the shots that were already inspected.

    There is nothing to open for "posted" pictures, which come to the site by themselves.
    """
    module = import_module(f"{__name__}.{KINDS[settings.scheme]}")
    camera: Camera = module.open_camera(settings, folder, receipts)
    return camera
