"""The units in a table's headings and cells. Each is converted or refused, and none is passed over."""

from __future__ import annotations

import re
import unicodedata

from roundsman.errors import RoundsmanError
from roundsman.inspections.gauge.units import QUANTITIES, ratio, standard
from roundsman.settings import SECONDS

CELSIUS, FAHRENHEIT, KELVIN = "°C", "°F", "K"
SPELLINGS = {
    "毫秒": "ms",
    "msec": "ms",
    "milliseconds": "ms",
    "秒": "s",
    "秒钟": "s",
    "分": "m",
    "分钟": "m",
    "时": "h",
    "小时": "h",
    "天": "d",
    "日": "d",
    "周": "w",
    "摄氏度": CELSIUS,
    "华氏度": FAHRENHEIT,
    "oc": CELSIUS,
    "of": FAHRENHEIT,
    "k": KELVIN,
    "kelvin": KELVIN,
    "degreesc": CELSIUS,
    "degreesf": FAHRENHEIT,
    "兆帕": "MPa",
    "千帕": "kPa",
    "帕": "Pa",
    "巴": "bar",
}
OF_LIMITS = frozenset({KELVIN, *(unit for units in QUANTITIES for unit in units)})
KNOWN = OF_LIMITS.union(SECONDS)
LONGEST_HEADING = 80
_BRACKETS = "()[]{}【】"


def unit_named(text: str) -> str:
    """The usual spelling of a unit such as '(deg F)', 'in minutes' or '单位:分钟'. An unknown one stays as typed."""
    bare = unicodedata.normalize("NFKC", text).strip(f" \t\r\n_/,:;.*-{_BRACKETS}")
    bare = re.sub(r"(?i)^(in[ _]+(?!hg|h2o)|(unit|单位) *:? *)", "", bare)
    folded = re.sub(r"[\s_]", "", bare).casefold()
    return SPELLINGS.get(folded) or (folded if folded in SECONDS else standard(bare))


def split_heading(title: str) -> list[tuple[str, str]]:
    """Each way to read a heading as a name and a unit, the shortest name first.

    Only a bracket may hold an unknown unit.
    """
    text = unicodedata.normalize("NFKC", title[:LONGEST_HEADING])
    end = next((at for at, letter in enumerate(text) if letter in _BRACKETS), len(text))
    ways = [(text[:at], unit_named(text[at:])) for at in range(1, end + 1)]
    return [(name, unit) for name, unit in ways if len(name) == end or unit in KNOWN]


def split_amount(cell: str) -> tuple[str, str]:
    """'160 °F' is 160 and °F. A cell that does not end in a known unit is all number."""
    found = re.fullmatch(r"([^a-zA-Z]*\d[.,]?)\s*(\D.*)", cell)
    return (found[1], unit) if found and (unit := unit_named(found[2])) in KNOWN else (cell, "")


def converted(number: float, unit: str, wanted: str, *, is_difference: bool) -> float:
    """A deadband is a difference, so no zero point is added to it."""
    if unit == KELVIN and wanted in (CELSIUS, FAHRENHEIT):
        if not is_difference:
            raise RoundsmanError("K may mean a temperature or a rise; give the temperature in °C or °F")
        unit = CELSIUS
    if (factor := 1.0 if unit.casefold() == wanted.casefold() else ratio(unit, wanted)) is None:
        raise RoundsmanError(f"its unit is {unit}, and this point reads {wanted}")
    zero = {FAHRENHEIT: 0.0 if is_difference else 32.0}
    return number if unit == wanted else float(f"{(number - zero.get(unit, 0)) * factor + zero.get(wanted, 0):.6g}")
