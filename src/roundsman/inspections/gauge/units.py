"""The units that dials are marked in, and which of them belongs to which scale."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import permutations

# Each quantity's units, as multiples of one of them. For temperatures these are the sizes of a degree.
QUANTITIES: tuple[dict[str, float], ...] = (
    {
        "MPa": 1e6, "bar": 1e5, "kg/cm²": 98066.5, "psi": 6894.757, "inHg": 3386.389, "cmHg": 1333.224, "kPa": 1e3,
        "inH2O": 249.089, "mmHg": 133.322, "torr": 133.322, "mbar": 100, "hPa": 100, "mmH2O": 9.80665, "Pa": 1,
    },
    {"°C": 1, "°F": 5 / 9},
    {"kV": 1e3, "V": 1, "mV": 1e-3},
    {"kA": 1e3, "A": 1, "mA": 1e-3, "µA": 1e-6},
    {"MW": 1e6, "kW": 1e3},
    {"Hz": 1},
    {"rpm": 1},
    {"%": 1},
)  # fmt: skip
_SPELLINGS = {
    "psig": "psi", "lb/in2": "psi", "lbf/in2": "psi", "kgf/cm2": "kg/cm²", "kp/cm2": "kg/cm²", "barg": "bar",
    "degc": "°C", "c": "°C", "celsius": "°C", "degf": "°F", "f": "°F", "fahrenheit": "°F", "volts": "V", "amps": "A",
    "amperes": "A", "ua": "µA", "r/min": "rpm",
}  # fmt: skip
RATIO_TOLERANCE = 0.06  # two scales' paces are known to a few percent


def _folded(text: str) -> str:
    return re.sub(r"[\s.]", "", unicodedata.normalize("NFKC", text)).casefold().replace("°°", "°")


_NAMES = {_folded(unit): unit for units in QUANTITIES for unit in units} | _SPELLINGS


def standard(unit: str) -> str:
    """The usual spelling of a unit; one that is not known stays as it is."""
    return _NAMES.get(_folded(unit), unit)


def units_in(text: str) -> list[str]:
    """The units that a line of print names. A single letter counts only when it stands alone."""
    if _folded(text) in _NAMES:
        return [standard(text)]
    if factor := re.search(r"(?i)[x×*] ?(10+)|(10+) ?[x×*]", text):  # noqa: RUF001
        rest = units_in(text.replace(factor[0], ""))
        return [" ".join([f"x{factor[1] or factor[2]}", *rest[:1]])]
    if re.match(r"\W*\d", text):  # a rating, such as "35-220 kV"
        return []
    words = re.split(r"[\s/(),]+", re.sub(r"(?i)\b(in|cm|mm)[. ]+(?=hg)", r"\1", text))
    return [standard(word) for word in words if len(_folded(word)) > 1 and _folded(word) in _NAMES]


def ratio(unit: str, other: str) -> float | None:
    """How many of `other` make one `unit`, if they measure the same thing."""
    return next((units[unit] / units[other] for units in QUANTITIES if unit in units and other in units), None)


def convertible(pace_ratio: float) -> bool:
    """Whether makers print two scales in this ratio: decades of each other, psi with metric units, or °F with °C."""
    ratios = [1.8, *(factor * 10.0**power for factor in (1, 14.504, 14.223, 2.953) for power in range(-3, 4))]
    return any(abs(abs(math.log(pace_ratio)) - abs(math.log(each))) < RATIO_TOLERANCE for each in ratios)


def takes_prefix(unit: str) -> bool:
    return unit in ("Pa", "bar", "V", "A")


def is_pressure(unit: str | None) -> bool:
    return unit in QUANTITIES[0]


def likeliest(printed: Sequence[str]) -> str | None:
    """The unit of a lone scale. Single letters are also logos and class marks, so longer names come first."""
    names = [unit for unit in printed if len(unit) > 1] or list(printed)
    return names[0] if len(set(names)) == 1 else None


def of_two_scales(printed: Sequence[str], pace_ratio: float) -> tuple[str | None, str | None]:
    """The units of two scales, of which the second counts `pace_ratio` times as fast: only one pairing fits that."""

    def fitting(names: Sequence[str]) -> list[tuple[str, str]]:
        pairs = permutations(dict.fromkeys(names), 2)
        return [pair for pair in pairs if abs(math.log((ratio(*pair) or 1e-30) / pace_ratio)) < RATIO_TOLERANCE]

    if both := fitting(printed):
        return both[0] if len(both) == 1 else (None, None)
    known = [unit for units in QUANTITIES for unit in units]
    pairs = [pair for pair in fitting(known) if set(pair) & set(printed)]
    # Where only one of the two was read, the other is named only if there is no choice.
    firsts, seconds = ({pair[side] for pair in pairs} for side in (0, 1))
    return firsts.pop() if len(firsts) == 1 else None, seconds.pop() if len(seconds) == 1 else None


def of_compound(printed: Sequence[str], pace_ratio: float) -> tuple[str, float] | None:
    """For a gauge whose vacuum side counts `pace_ratio` times as fast: the pressure unit, and the exact ratio."""
    for pressure, vacuum in (("psi", "inHg"), ("kg/cm²", "cmHg"), ("kg/cm²", "mmHg"), ("kg/cm²", "inHg")):
        exact = ratio(pressure, vacuum) or 1
        if abs(math.log(exact / pace_ratio)) < 2 * RATIO_TOLERANCE and {pressure, vacuum} & set(printed):
            return pressure, exact
    return None
