"""Frames as files to keep, and as pictures to look at."""

import io
from dataclasses import replace

from PIL import Image

from roundsman.cameras.camera import Shot
from roundsman.frames import Frame
from roundsman.frames.frame import fit
from roundsman.frames.pictures import to_jpeg
from roundsman.geometry import Layout
from roundsman.reports.drawing import LEAST_SIDE, draw_result, mark_result
from roundsman.reports.palette import in_palette, span_c
from roundsman.result import Evidence, Result

KEPT_QUALITY = 95  # a kept frame may become a teaching picture
LONGEST_SHOWN = 1920
SIGNATURES = {b"\xff\xd8": ".jpg", b"\x89PNG": ".png", b"II*": ".tiff", b"MM\0": ".tiff", b"BM": ".bmp", b"GIF": ".gif"}


def as_file(shot: Shot, frame: Frame | None = None) -> bytes:
    """The camera's own file where there is one. Temperatures and 16-bit counts are kept exactly."""
    if shot.data is not None:
        return shot.data
    frame = frame or shot.decode()
    exact = frame.thermal.celsius if frame.thermal else frame.counts
    if exact is None or exact.ndim == 3:
        return to_jpeg(frame.pixels, KEPT_QUALITY)
    file = io.BytesIO()
    Image.fromarray(exact).save(file, "TIFF", compression="tiff_adobe_deflate")
    return file.getvalue()


def suffix_of(data: bytes) -> str:
    other = ".webp" if data[8:12] == b"WEBP" else ".bin"
    return next((suffix for start, suffix in SIGNATURES.items() if data.startswith(start)), other)


def plain(frame: Frame, longest: int = LONGEST_SHOWN, beside: Frame | None = None) -> bytes:
    """A JPEG of the frame, with temperatures in false colour: in the colours of the frame `beside` it, if any."""
    if frame.thermal is None:
        return to_jpeg(fit(frame.pixels, longest))
    span = span_c((beside.thermal if beside and beside.thermal else frame.thermal).celsius)
    return to_jpeg(fit(in_palette(frame.thermal.celsius, span), longest))


def marked(frame: Frame, result: Result, layout: Layout | None, longest: int) -> bytes:
    """With outlines alone. Unlike `drawn`, it needs no second run of the model, so it suits a live view."""
    return to_jpeg(mark_result(frame, result, layout or Layout(), longest), 80)


def drawn(frame: Frame, result: Result, layout: Layout | None, longest: int = LONGEST_SHOWN) -> bytes:
    if frame.thermal and result.evidence is None:
        result = replace(result, evidence=Evidence(temperature_c=frame.thermal.celsius))
    return to_jpeg(fit(draw_result(frame, result, layout, max(longest, LEAST_SIDE)), longest), 88)
