"""The needle step alone: the default against LSD and Hough, on the same crops, with the same pivot and scale."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import cv2
import numpy as np

from benchmarks.gauges_photos import HALVES, Photo, single_dials
from benchmarks.harness import heading, median_ms, row
from roundsman.frames import read_frame
from roundsman.frames.frame import to_grey
from roundsman.inspections.gauge.choice import Hints
from roundsman.inspections.gauge.dial import Dial, read_dials
from roundsman.inspections.gauge.needle import Needle, find_needle, needle_angle
from roundsman.inspections.gauge.polar import Floats, UnclearError, bearing, near
from roundsman.progress import in_parallel

Method = Callable[[Dial], Needle]


def default(dial: Dial) -> Needle:
    return find_needle(dial.face, dial.face.maps(), dial.ring)


def lsd(dial: Dial, *, scale: float, miss: float) -> Needle:
    lines = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, scale).detect(to_grey(dial.face.pixels))[0]
    return _from_segments(dial, lines, miss)


def hough(dial: Dial, *, canny: int, votes: int, gap: int, miss: float) -> Needle:
    edges = cv2.Canny(cv2.GaussianBlur(to_grey(dial.face.pixels), (0, 0), 1.2), canny / 2, canny)
    return _from_segments(dial, cv2.HoughLinesP(edges, 1, np.pi / 360, votes, minLineLength=30, maxLineGap=gap), miss)


def _from_segments(dial: Dial, lines: Floats | None, miss: float) -> Needle:
    """Of the segments that aim at the hub, the direction with most length far out; both its edges are averaged."""
    ends = (np.zeros((0, 2, 2)) if lines is None else np.reshape(lines, (-1, 2, 2)) - dial.hub) / dial.ring.radius
    ends = np.take_along_axis(ends, np.linalg.norm(ends, axis=2).argsort(1)[..., None], 1)
    inner, outer = ends[:, 0], ends[:, 1]
    lengths, reach = np.linalg.norm(outer - inner, axis=1), np.linalg.norm(outer, axis=1)
    off_hub = np.abs(inner[:, 0] * outer[:, 1] - inner[:, 1] * outer[:, 0]) / np.maximum(lengths, 1e-6)
    kept = (off_hub < miss) & (lengths > 0.12) & (np.linalg.norm(inner, axis=1) < 0.7) & (reach < 1.2)
    if not kept.any():
        raise UnclearError("no segment")
    outer, weights = outer[kept], (lengths * reach**2)[kept]
    together = np.abs(near(bearing(outer)[:, None] - bearing(outer))) < 6
    tip = np.average(outer, 0, weights * together[(together @ weights).argmax()])
    return Needle(dial.hub, dial.hub + tip * dial.ring.radius, 1, 0.3)


def _errors(method: Method, cases: Sequence[tuple[Photo, Dial]]) -> Floats:
    errors = []
    for photo, dial in cases:
        try:
            angle = needle_angle(dial.face, dial.ring, method(dial))[0]
            errors.append(photo.error(dial.scale.read(angle, 0).value))
        except UnclearError:
            errors.append(np.nan)
    return np.nan_to_num(errors, nan=100)


def _attempt(method: Method, case: tuple[Photo, Dial]) -> None:
    _errors(method, [case])


def needle_step(photos: Sequence[Photo], rendered: Sequence[Photo]) -> None:
    def cases(chosen: Sequence[Photo]) -> list[tuple[Photo, Dial]]:
        dials = in_parallel(
            lambda photo: read_dials(read_frame(photo.picture).pixels, Hints(photo.scale_range)), chosen
        )
        return [(photo, found[0]) for photo, found in zip(chosen, dials, strict=True) if found and found[0].scale]

    real = single_dials(photos)
    sets = {half: cases([photo for photo in real if photo.half == half]) for half in HALVES} | {
        "renders": cases(rendered)
    }

    def tuned(method: Callable[..., Needle], **grid: Sequence[float]) -> Method:
        options = [partial(method, **dict(zip(grid, values, strict=True))) for values in product(*grid.values())]
        return min(options, key=lambda option: np.minimum(_errors(option, sets["tuning"]), 5).mean())

    methods = {
        "Default": default,
        "LSD": tuned(lsd, scale=(0.5, 0.8), miss=(0.06, 0.1, 0.15)),
        "Hough": tuned(hough, canny=(40, 80, 140), votes=(25, 45), gap=(4, 10), miss=(0.06, 0.1, 0.15)),
    }
    heading("The needle step", "Method", *(f"{name}: within 2%, median error" for name in sets), "Time")
    for name, method in methods.items():
        errors = [_errors(method, each) for each in sets.values()]
        cells = [f"{(each <= 2).sum()} of {len(each)}, {np.median(each):.2f}%" for each in errors]
        settings = ", ".join(f"{key} {value}" for key, value in getattr(method, "keywords", {}).items())
        row(
            f"{name} ({settings})" if settings else name,
            *cells,
            f"{median_ms(partial(_attempt, method), sets['tuning']):.1f} ms",
        )
