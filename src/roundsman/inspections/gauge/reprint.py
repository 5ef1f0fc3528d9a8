"""Whether a taught dial still bears its numerals and its unit. A look-alike with another range has the same ticks.

Comparing a word's pixels is quick, and settles most frames. It cannot tell other print from glare or a drop of water,
so words that look different are read.
"""

from collections.abc import Sequence

from roundsman.frames.frame import Pixels
from roundsman.inspections.gauge.polar import Floats, UnclearError
from roundsman.inspections.gauge.units import units_in
from roundsman.inspections.gauge.words import Word

CLEAR_LEAD = 3  # numerals that look the same, over those that do not: the rest need not be looked at
CONFIDENCE = 0.6
SMALL_PX = 8  # print under this height is now and then misread with confidence
_ADVICE = "if the gauge was replaced, teach it again"


def check_print(words: Sequence[Word], pixels: Pixels, moved: Floats) -> None:
    """Of the `words` that the needle leaves clear. `moved` takes the taught picture to the pixels."""
    _check_numerals([word for word in words if word.kind == "numeral"], pixels, moved)
    for word in words:
        if word.kind == "unit" and not word.looks_the_same(pixels, moved):
            text, confidence = word.read(pixels, moved)
            taught, seen = (" ".join(units_in(each)) for each in (word.text, text))
            if confidence > CONFIDENCE and seen not in taught:  # glare may leave "Pa" of "MPa"
                raise UnclearError(f"the dial is marked in {seen}, not {taught}; {_ADVICE}")


def _check_numerals(numerals: Sequence[Word], pixels: Pixels, moved: Floats) -> None:
    """Another range changes nearly every numeral, and dirt only a few, so they vote."""
    same, suspects = 0, []
    for word in numerals:
        if word.looks_the_same(pixels, moved):
            same += 1
        else:
            suspects.append(word)
        if same >= len(suspects) + CLEAR_LEAD:
            return
    changed = 0.0
    for word in suspects:
        if 2 * same >= len(numerals):
            return
        text, confidence = word.read(pixels, moved)
        same += text == word.text
        if text not in ("", word.text) and confidence > CONFIDENCE:
            changed += 0.5 if word.height < SMALL_PX else 1
    if changed >= max(same, 1) and 2 * same < len(numerals):
        raise UnclearError(f"its numerals are not the taught ones; {_ADVICE}")
    if not same and len(numerals) > 1:
        raise UnclearError(f"none of its numerals can be made out; {_ADVICE}")
