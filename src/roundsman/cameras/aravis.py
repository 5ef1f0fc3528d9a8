"""The few calls of Aravis, the GenICam library, that taking frames needs.

They go through ctypes: its usual binding, PyGObject, has no wheels and would need a compiler on the plant's machine.
"""

import ctypes
import ctypes.util
from collections.abc import Mapping
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

from roundsman.cameras.camera import CameraError, Fault

CONTINUOUS = 0
CONTROL_REGISTER = 0xA00  # GigE Vision: its two lowest bits say that a host has control
BUFFERED_BYTES = 2**28  # so much may wait to be inspected before frames are lost
BUFFERS = (4, 512)  # at least, and at most


class _Error(ctypes.Structure):
    _fields_ = (("domain", c_uint), ("code", c_int), ("message", c_char_p))


_FAILS = POINTER(POINTER(_Error))
# The result, then the arguments.
_CALLS: dict[str, tuple[Any, ...]] = {
    "arv_buffer_get_data": (c_void_p, c_void_p, POINTER(c_size_t)),
    "arv_buffer_get_frame_id": (c_uint64, c_void_p),
    "arv_buffer_get_image_height": (c_int, c_void_p),
    "arv_buffer_get_image_pixel_format": (c_uint, c_void_p),
    "arv_buffer_get_image_width": (c_int, c_void_p),
    "arv_buffer_get_status": (c_int, c_void_p),
    "arv_buffer_get_system_timestamp": (c_uint64, c_void_p),
    "arv_buffer_new_allocate": (c_void_p, c_size_t),
    "arv_camera_create_stream": (c_void_p, c_void_p, c_void_p, c_void_p, _FAILS),
    "arv_camera_get_device": (c_void_p, c_void_p),
    "arv_camera_get_payload": (c_uint, c_void_p, _FAILS),
    "arv_camera_is_gv_device": (c_int, c_void_p),
    "arv_camera_new": (c_void_p, c_char_p, _FAILS),
    "arv_camera_set_acquisition_mode": (None, c_void_p, c_int, _FAILS),
    "arv_camera_start_acquisition": (None, c_void_p, _FAILS),
    "arv_camera_stop_acquisition": (None, c_void_p, _FAILS),
    "arv_device_get_feature": (c_void_p, c_void_p, c_char_p),
    "arv_device_read_register": (c_int, c_void_p, c_uint64, POINTER(c_uint), _FAILS),
    "arv_gc_feature_node_set_value_from_string": (None, c_void_p, c_char_p, _FAILS),
    "arv_stream_push_buffer": (None, c_void_p, c_void_p),
    "arv_stream_timeout_pop_buffer": (c_void_p, c_void_p, c_uint64),
    "g_error_free": (None, POINTER(_Error)),
    "g_object_unref": (None, c_void_p),
}


@cache
def library() -> ctypes.CDLL:
    if not (name := ctypes.util.find_library("aravis-0.8")):
        raise CameraError(
            "GenICam cameras need the Aravis 0.8 library; on Debian or Ubuntu: apt install libaravis-0.8-0"
        )
    aravis = ctypes.CDLL(name)
    for call, (result, *arguments) in _CALLS.items():
        function = getattr(aravis, call)
        function.restype, function.argtypes = result, arguments
    return aravis


def _call(
    name: str, *arguments: object, about: str = "the camera does not answer", fault: Fault = Fault.UNREACHABLE
) -> Any:
    error = POINTER(_Error)()
    result = getattr(library(), name)(*arguments, byref(error))
    if error:
        reason = error.contents.message.decode(errors="replace")
        library().g_error_free(error)
        raise CameraError(f"{about}: {reason}", fault)
    return result


@dataclass(frozen=True)
class Block:
    frame_id: int
    time: float
    data: bytes | None = None  # None if part of it was lost on the way
    width: int = 0
    height: int = 0
    pixel_format: int = 0


class Acquisition:
    """A camera that is sending. For one thread at a time."""

    def __init__(self, name: str, features: Mapping[str, object]) -> None:
        self._aravis, self._stream = library(), None
        self._camera = _call("arv_camera_new", name.encode(), about=f"the camera {name} cannot be opened")
        try:
            _call("arv_camera_set_acquisition_mode", self._camera, CONTINUOUS, about="the camera cannot be controlled")
            for feature, value in features.items():
                self._set(feature, str(value).lower() if isinstance(value, bool) else str(value))
            self._stream = _call("arv_camera_create_stream", self._camera, None, None)
            size = _call("arv_camera_get_payload", self._camera)
            for _ in range(min(max(BUFFERED_BYTES // max(size, 1), BUFFERS[0]), BUFFERS[1])):
                self._aravis.arv_stream_push_buffer(self._stream, self._aravis.arv_buffer_new_allocate(size))
            _call("arv_camera_start_acquisition", self._camera)
        except CameraError:
            self.close()
            raise

    def next(self, wait_s: float) -> Block | None:
        aravis = self._aravis
        if not (buffer := aravis.arv_stream_timeout_pop_buffer(self._stream, int(wait_s * 1e6))):
            return None
        try:
            frame_id, time = (
                aravis.arv_buffer_get_frame_id(buffer),
                aravis.arv_buffer_get_system_timestamp(buffer) / 1e9,
            )
            if aravis.arv_buffer_get_status(buffer):
                return Block(frame_id, time)
            size = c_size_t()
            address = aravis.arv_buffer_get_data(buffer, byref(size))
            width, height = aravis.arv_buffer_get_image_width(buffer), aravis.arv_buffer_get_image_height(buffer)
            pixel_format = aravis.arv_buffer_get_image_pixel_format(buffer)
            return Block(frame_id, time, ctypes.string_at(address, size.value), width, height, pixel_format)
        finally:
            aravis.arv_stream_push_buffer(self._stream, buffer)

    def check(self) -> None:
        """Raises CameraError if the camera is gone, or no longer ours, as after it has restarted."""
        if self._aravis.arv_camera_is_gv_device(self._camera):
            held = c_uint()
            device = self._aravis.arv_camera_get_device(self._camera)
            _call("arv_device_read_register", device, CONTROL_REGISTER, byref(held))
            if not held.value & 3:
                raise CameraError("the camera has restarted, or its link was down", Fault.UNREACHABLE)
        else:
            _call("arv_camera_get_payload", self._camera)

    def close(self) -> None:
        if self._stream:
            self._aravis.arv_camera_stop_acquisition(self._camera, None)
            self._aravis.g_object_unref(self._stream)
        self._aravis.g_object_unref(self._camera)

    def _set(self, feature: str, value: str) -> None:
        node = self._aravis.arv_device_get_feature(self._aravis.arv_camera_get_device(self._camera), feature.encode())
        if not node:
            raise CameraError(f'the camera has no feature "{feature}"')
        about = f'the camera does not take {feature} = "{value}"'
        _call("arv_gc_feature_node_set_value_from_string", node, value.encode(), about=about, fault=Fault.UNUSABLE)
