"""Finding the numerals and units by which a fixed dial is known again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from roundsman.frames.frame import Pixels
from roundsman.geometry import Box
from roundsman.inspections.gauge.finder import Face, faces_in
from roundsman.inspections.gauge.fixed import FixedDial
from roundsman.inspections.gauge.polar import Floats, apply, bearing, near, square
from roundsman.inspections.gauge.rows import lines_of_print, numeral_patches
from roundsman.inspections.gauge.units import standard, takes_prefix, units_in
from roundsman.inspections.gauge.words import MOST_WORDS, Word

LEAST_HEAT = 0.3
LEAST_CONFIDENCE, SURE = 0.7, 0.97
LEAST_HEIGHT_PX = 5.5  # smaller print reads differently from frame to frame
RADII = (0.4, 1.6)  # of the scale: where a numeral's middle may lie
PAST_END_DEG, OFF_MARK_DEG = 20, 8
PAINTED_OUT = (0.2, 0.2)  # of the scale's radius, either side of a needle and its tail


def with_words(dial: FixedDial, taught: tuple[Pixels, float] | None = None) -> FixedDial:
    """From the `taught` picture, given with its needle's angle. The bare dial has them too, but smaller."""
    words = dial.clear_of(list(_words(dial, taught[0], np.eye(3))), taught[1]) if taught else []
    if not taught or dial.sweep.hidden_deg is None:  # what the needle hid, other pictures have shown
        whole = bare = list(_words(dial, dial.bare, dial.to_picture))
        if (hidden_deg := dial.sweep.hidden_deg) is not None:
            whole = dial.clear_of(dial.clear_of(bare, hidden_deg, PAINTED_OUT), hidden_deg + 180, PAINTED_OUT)
        words += [word for word in bare if word in whole or _is_on_scale(dial, word)]
    kept: list[Word] = []
    for word in words:
        if all(word.distance(other) > other.height for other in kept) and dial.watches(word):
            kept.append(word)
    # Where the scale bears some numerals out, the others are misread or are other print, which outlasts a new range.
    if len(proven := [word for word in kept if _is_on_scale(dial, word)]) > 1:
        kept = proven + [word for word in kept if word.kind == "unit"]
    return replace(dial, words=tuple(kept[:MOST_WORDS]))


def _is_on_scale(dial: FixedDial, word: Word) -> bool:
    apart = np.abs(near(bearing(apply(dial.to_dial, word.corners.mean(0))) - np.array(dial.scale.angles_deg)))
    values = np.array(dial.scale.values)[apart < OFF_MARK_DEG]
    return word.text.strip("0") in [re.sub(r"\D", "", f"{value:g}").strip("0") for value in values]


def _words(dial: FixedDial, pixels: Pixels, to_picture: Floats) -> Iterator[Word]:
    whole, from_picture = Box(0, 0, pixels.shape[1], pixels.shape[0]), np.linalg.inv(to_picture)
    box = Box.around(apply(from_picture, np.reshape(dial.box, (2, 2)))).within(whole)
    if not box.area:
        return
    (face,) = faces_in(pixels, [(box, 1)])
    to_dial, marks = dial.to_dial @ to_picture, dial.scale.angles_deg
    middle_deg = float(near((marks[0] + marks[-1]) / 2))
    found = []
    for patch, _ in numeral_patches(face.maps(turns=2), LEAST_HEAT)[:MOST_WORDS]:
        place = apply(to_dial, apply(face.matrix, patch.centre))
        angle = float(bearing(place))
        on_scale = abs(near(angle - middle_deg)) < (marks[-1] - marks[0]) / 2 + PAST_END_DEG
        if on_scale and RADII[0] < np.linalg.norm(place) < RADII[1]:
            size, ups = np.array([patch.width, patch.height]), (0, middle_deg, angle, angle + 180)
            word = _best_read([Word.cut("numeral", pixels, face.matrix, patch.centre, size, up) for up in ups], pixels)
            found += [word] if word and word.text.strip("0") else []  # every range has its nought
    found += [word for word in _units(face, pixels, middle_deg) if _is_whole(word, dial.scale.unit)]
    for word in found:
        if word.height >= LEAST_HEIGHT_PX and (ink := Box.around(word.corners)).within(whole) == ink:
            yield replace(word, matrix=to_picture @ word.matrix)


def _units(face: Face, pixels: Pixels, middle_deg: float) -> list[Word]:
    for up_deg in (0, middle_deg)[: 1 + (abs(middle_deg) > PAST_END_DEG)]:
        _, turn, patches = lines_of_print(face, up_deg)
        plane = square(face.matrix) @ np.linalg.inv(turn)
        cuts = (
            Word.cut("unit", pixels, plane, each.centre, np.array([each.width, each.height]), 0) for each in patches
        )
        if units := [word for cut in cuts if (word := _best_read([cut], pixels)) and units_in(word.text)]:
            return units
    return []


def _is_whole(word: Word, unit: str | None) -> bool:
    """Pa may be MPa with the needle on its M, and A may be a logo, unless the scale is known to be in those."""
    return all(each == standard(unit or "") or not takes_prefix(each) for each in units_in(word.text))


def _best_read(ways_up: Sequence[Word], pixels: Pixels) -> Word | None:
    best, most = None, LEAST_CONFIDENCE
    for word in ways_up:
        text, confidence = word.read(pixels, np.eye(3))
        if confidence > most:
            best, most = replace(word, text=text), confidence
        if most > SURE:
            break
    return best
