"""Bytes to frames: the one decoder that teaching, evaluating and inspecting share."""

from roundsman.frames.frame import Frame, Pixels, resize
from roundsman.frames.sources import Picture, find_files, read_frame, read_frames, read_only_frame

__all__ = ["Frame", "Picture", "Pixels", "find_files", "read_frame", "read_frames", "read_only_frame", "resize"]
