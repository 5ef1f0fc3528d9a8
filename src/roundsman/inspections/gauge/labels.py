"""The tags and signs around a gauge. Of two gauges of one make on one wall, they may be all that differs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from roundsman.frames.frame import Pixels, resize, to_rgb
from roundsman.geometry import Box, Layout
from roundsman.inspections.gauge.finder import find_faces
from roundsman.inspections.gauge.fixed import FixedDial, window_matrix
from roundsman.inspections.gauge.lettering import find_text
from roundsman.inspections.gauge.polar import Floats, apply
from roundsman.inspections.gauge.words import Word

SEARCH_SIDE = 800
MOST_LINES, MOST_LABELS = 48, 12  # the tallest
CAPTION_SHARE = 0.12  # at the top and the bottom, where cameras write the time, their aim and the preset's name
CONFIDENCE = 0.9  # in the weakest letter
LARGE = 0.04  # of the picture's height: such a label shows in any light that shows the dial
NEARBY = 2  # heights of a label
_CLOCK = re.compile(r"\d:\d\d|\d\d[-/.]\d\d[-/.]\d\d|\d年")
_READOUT = re.compile(r"-?\d+[.,]\d+\s*\D{0,4}")
_LOOKALIKES = str.maketrans("oil", "011")


def find_labels(
    pictures: Sequence[Pixels], dials: Sequence[FixedDial], layout: Layout, size: tuple[int, int]
) -> tuple[Word, ...]:
    """Those in the first picture, placed as in one of `size`. A needle may cross what is on a dial, so that is none."""
    first, around = pictures[0], replace(layout, zones=())
    to_taught = window_matrix(Box(0, 0, *size), (first.shape[1], first.shape[0]))

    def is_beside(middle: Floats) -> bool:
        return _is_off(dials, middle) and around.zone_at(*(middle / size).tolist())[0]

    def stays(line: Word) -> bool:
        """A display does not."""
        readings = (line.read(picture, np.eye(3)) for picture in pictures[1:])
        return not _READOUT.fullmatch(line.text) and all(
            confidence < CONFIDENCE or _key(text) == _key(line.text) for text, confidence in readings
        )

    lines = [line for line in _lines(first, lambda middle: is_beside(apply(to_taught, middle))) if stays(line)]
    faces = find_faces(first) if lines else []
    lines = [line for line in lines if not any(face.outline.holds(line.corners.mean(0)) for face in faces)]
    return tuple(replace(line, matrix=to_taught @ line.matrix) for line in lines[:MOST_LABELS])


def mislabelled(labels: Sequence[Word], dials: Sequence[FixedDial], pixels: Pixels, moved: Floats) -> str | None:
    """What a frame shows in place of a taught label. `moved` takes the taught picture to its pixels."""
    size, doubted = np.array(pixels.shape[1::-1]), []
    for label in labels:
        corners = apply(moved, label.corners)
        in_view = (corners > 0).all() and (corners < size).all()
        differs = in_view and not label.looks_the_same(pixels, moved)
        if differs and _key(label.read(pixels, moved)[0]) != _key(label.text):
            doubted.append(label)
    if not doubted:
        return None
    # A neighbour's tag may hang elsewhere, so the whole frame is read.
    back = np.linalg.inv(moved)
    lines = _lines(pixels, lambda middle: _is_off(dials, apply(back, middle)))
    lines = [replace(line, matrix=back @ line.matrix) for line in lines]
    seen, taught = ({_key(each.text) for each in words} for words in (lines, labels))
    for label in (each for each in doubted if _key(each.text) not in seen):
        for line in sorted(lines, key=label.distance):
            alike = label.distance(line) < NEARBY * label.height or _form(line.text) == _form(label.text)
            if alike and _key(line.text) not in taught:
                return f'the label "{line.text}" in place of "{label.text}"'
        if len(_key(label.text)) > 1 and np.ptp(apply(moved, label.corners[::3])[:, 1]) > LARGE * size[1]:
            return f'no label "{label.text}"'
    return None


def _is_off(dials: Sequence[FixedDial], point: Floats) -> bool:
    """Outside the ellipse in each gauge's box."""
    boxes = np.reshape([dial.box for dial in dials], (-1, 2, 2))
    return bool((np.linalg.norm((point - boxes.mean(1)) / np.ptp(boxes, axis=1), axis=1) > 0.5).all())


def _key(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold().translate(_LOOKALIKES)


def _form(text: str) -> str:
    """The same for "P-7" and "P-12"."""
    return re.sub(r"\d+", "0", re.sub(r"\W", "", text))


def _lines(pixels: Pixels, wanted: Callable[[Floats], bool]) -> list[Word]:
    """What can be read with confidence, the tallest first. A clock is left out, with all else on its line."""
    size = np.array(pixels.shape[1::-1])
    searched = np.maximum(np.round(size * SEARCH_SIDE / size.max() / 32).astype(int), 1) * 32
    plane = window_matrix(Box(0, 0, *size), searched.tolist())
    patches = find_text(to_rgb(resize(pixels, *searched.tolist())))
    patches = [each for each in patches if CAPTION_SHARE < each.centre[1] / searched[1] < 1 - CAPTION_SHARE]
    patches = [each for each in patches if wanted(apply(plane, each.centre))]
    lines, clocks = [], []
    for patch in sorted(patches, key=lambda each: -each.height)[:MOST_LINES]:
        word = Word.cut("label", pixels, plane, patch.centre, np.array([patch.width, patch.height]), 0)
        text, confidence = word.read(pixels, np.eye(3))
        if _CLOCK.search(text):
            clocks.append(patch)
        elif confidence > CONFIDENCE and (len(_key(text)) > 1 or text.isdigit()):
            lines.append((patch.centre[1], replace(word, text=text.strip())))
    return [line for level, line in lines if all(abs(level - clock.centre[1]) > clock.height for clock in clocks)]
