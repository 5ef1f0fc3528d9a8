"""Frames as files to keep, and as pictures to look at."""

import io
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PIL import Image

from roundsman.cameras.camera import Shot
from roundsman.errors import BusyError, UnreadableError
from roundsman.frames import Frame, read_frame
from roundsman.frames.frame import fit
from roundsman.frames.pictures import FORMATS, NO_MEMORY, to_jpeg
from roundsman.geometry import Layout
from roundsman.reports.drawing import LEAST_SIDE, draw_result, mark_result
from roundsman.reports.palette import in_palette, span_c
from roundsman.result import Evidence, Result

KEPT_QUALITY = 95  # a kept frame may become a teaching picture
LONGEST_SHOWN = 1920
SIGNATURES = {b"\xff\xd8": ".jpg", b"\x89PNG": ".png", b"II*": ".tiff", b"MM\0": ".tiff", b"BM": ".bmp", b"GIF": ".gif"}
LARGE_PIXELS = 9_000_000  # above a 4K frame. Decoded, a picture takes up to 12 bytes a pixel for a moment

_small_turns, _large_turns = threading.BoundedSemaphore(4), threading.BoundedSemaphore(1)


def in_turn(path: Path, show: Callable[[], bytes]) -> bytes:
    """Run `show`, which decodes that stored picture. Large ones take turns, however many people ask at once."""
    pixels = 0
    with suppress(Exception), Image.open(path, formats=FORMATS) as image:  # the decoder says what is wrong with it
        pixels = image.width * image.height
    try:
        if pixels <= LARGE_PIXELS:
            with _small_turns:
                return show()
        # The C library keeps freed memory for the thread that used it, unless that thread ends.
        with _large_turns, ThreadPoolExecutor(1) as thread:
            return thread.submit(show).result()
    except UnreadableError as error:
        if error.cause == NO_MEMORY:
            raise BusyError("there is too little memory to show this picture now") from None
        raise


def shown(path: Path, longest: int = LONGEST_SHOWN) -> bytes:
    """A stored picture as `plain` gives it."""
    return in_turn(path, lambda: plain(read_frame(path), longest))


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
