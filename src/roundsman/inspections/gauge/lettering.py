"""Reading print, with the two PP-OCR networks that come in the rapidocr package."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import cv2
import numpy as np

from roundsman.backbones.runtime import Network, open_network
from roundsman.frames.frame import Pixels, to_grey, to_rgb
from roundsman.inspections.gauge.polar import Floats, Map, heading

LINE_HEIGHT = 48  # what the recogniser was trained on
INK_SHARE = 0.68  # of that height, which the letters should fill
DIGITS = "0123456789.-"
LOOKALIKES = {"0": "OoQD〇°", "1": "lI|i", ".": ",·", "-": "−–—一", "5": "S", "8": "B"}  # noqa: RUF001
TEXT_HEAT = 0.3


@dataclass(frozen=True)
class Patch:
    """Where some print is, tight around its ink."""

    centre: Floats
    width: float
    height: float


def read_number(pixels: Pixels, patch: Patch, up_deg: float) -> tuple[str, float]:
    """The digits, points and minus signs of a patch whose top lies towards `up_deg`, and the confidence in them."""
    chances = _chances(pixels, patch, up_deg)
    folded = np.stack([chances[:, columns].sum(1) for columns in _digit_columns()], 1)
    return _decode(folded, ("", *DIGITS))


def read_text(pixels: Pixels, patch: Patch, up_deg: float = 0.0) -> tuple[str, float]:
    return _decode(_chances(pixels, patch, up_deg), _recogniser()[1])


def find_text(pixels: Pixels) -> list[Patch]:
    """Level lines of print in a picture whose sides are multiples of 32."""
    heat = _detector().run(_batch(pixels))[0][0, 0]
    patches = []
    for x, y, width, height, area in cv2.connectedComponentsWithStats((heat > TEXT_HEAT).astype(np.uint8))[2][1:]:
        if height >= 4:
            shrunk = 0.75 * area / (width + height)  # the detector marks only the core of each line
            centre = np.array([x + (width - 1) / 2, y + (height - 1) / 2])
            patches.append(Patch(centre, width + 2 * shrunk, (height + 2 * shrunk) * 0.8))
    return patches


def _chances(pixels: Pixels, patch: Patch, up_deg: float) -> Map:
    step = patch.height / (INK_SHARE * LINE_HEIGHT)
    width = int(np.clip((patch.width + 0.5 * patch.height) / step, 24, 480))
    # Narrow print is widened, to give each character its own columns of the output.
    linear = np.column_stack([heading(up_deg + 90) / 1.2, heading(up_deg + 180)]) * step
    size = np.array([round(width * 1.2), LINE_HEIGHT])
    matrix = np.column_stack([linear, patch.centre - linear @ (size - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    line = to_grey(
        np.asarray(cv2.warpAffine(pixels, matrix, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE))
    )
    low, high = np.percentile(line, (1, 99))
    line = np.clip((line - low) * 255 / max(high - low, 20), 0, 255).astype(np.uint8)
    batch = np.pad(_batch(to_rgb(line)), ((0, 0), (0, 0), (0, 0), (0, 16 + -size[0] % 16)))
    return np.asarray(_recogniser()[0].run(batch)[0][0])


def _decode(chances: Map, alphabet: tuple[str, ...]) -> tuple[str, float]:
    """Greedy CTC decoding; column 0 is the blank. The confidence is that of the weakest character."""
    best, top = chances.argmax(1), chances.max(1)
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    sure = np.maximum.reduceat(top, starts)
    text = "".join(alphabet[index] for index in best[starts])
    letters = [chance for index, chance in zip(best[starts], sure, strict=True) if alphabet[index] not in ".- "]
    return text, float(min(letters, default=0))


def _batch(rgb: Pixels) -> Map:
    return np.asarray(np.ascontiguousarray(rgb[..., ::-1].transpose(2, 0, 1)[None], np.float32) / 127.5 - 1, np.float32)


def _graph(name: str) -> bytes:
    return Path(str(distribution("rapidocr").locate_file(f"rapidocr/models/{name}"))).read_bytes()


@cache
def _detector() -> Network:
    return open_network(_graph("PP-OCRv6_det_small.onnx"))


@cache
def _recogniser() -> tuple[Network, tuple[str, ...]]:
    import onnx  # protobuf takes 60 ms, and a taught gauge seldom has to read

    graph = _graph("PP-OCRv6_rec_small.onnx")
    notes = {entry.key: entry.value for entry in onnx.load_from_string(graph).metadata_props}
    return open_network(graph), ("", *notes["character"].splitlines(), " ")


@cache
def _digit_columns() -> list[list[int]]:
    alphabet = _recogniser()[1]
    groups = [{"", " "}, *({digit, *LOOKALIKES.get(digit, "")} for digit in DIGITS)]
    return [[index for index, letter in enumerate(alphabet) if letter in group] for group in groups]
