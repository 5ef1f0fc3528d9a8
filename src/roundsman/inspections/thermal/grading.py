"""How serious a temperature is. Sources differ on the limits, so each can be changed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from roundsman.errors import RoundsmanError

NORMAL, OVER_LIMIT = "normal", "over limit"
SCHEMES: dict[str, dict[str, float]] = {
    "neta": {
        "like_investigate_k": 1,
        "like_repair_k": 4,
        "like_now_k": 15,
        "ambient_investigate_k": 1,
        "ambient_repair_k": 11,
        "ambient_monitor_k": 21,
        "ambient_now_k": 40,
    },
    "dlt664": {
        "general_percent": 35,
        "serious_percent": 80,
        "critical_percent": 95,
        "serious_c": 80,
        "critical_c": 110,
        "least_difference_k": 4,  # not in the standard: below it, the ratio is of two noises
    },
    "none": {},
}
GRADES = {  # the worst last
    "neta": ("investigate", "repair when possible", "monitor", "repair now"),
    "dlt664": ("general", "serious", "critical"),
    "none": (),
}
# A working joint is always a little warm, so NETA's first grade is stated but does not fail.
PASSING = frozenset({NORMAL, "investigate"})


@dataclass(frozen=True)
class Grading:
    scheme: str = "neta"
    limit_c: float | None = None
    limits: Mapping[str, float] = field(default_factory=dict)  # changes to the scheme's own

    @classmethod
    def chosen(cls, scheme: str | None, limit_c: float | None, limits: Mapping[str, float] | None) -> Grading:
        """NETA, unless a limit alone is given."""
        default = "neta" if limit_c is None else "none"
        name = "".join(filter(str.isalnum, scheme or default)).lower()
        if name not in SCHEMES:
            raise RoundsmanError(f"there is no grading '{scheme}'; choose {', '.join(SCHEMES)}")
        if foreign := sorted((limits or {}).keys() - SCHEMES[name].keys()):
            raise RoundsmanError(f"{name} has no limit '{foreign[0]}'; it has {', '.join(SCHEMES[name]) or 'none'}")
        if not all(map(math.isfinite, [limit_c or 0, *(limits or {}).values()])):
            raise RoundsmanError("a limit must be a number")
        return cls(name, limit_c, dict(limits or {}))

    def grade(self, hot_c: float, ambient_c: float, like_c: float | None) -> str:
        """`like_c` is the temperature of a normal component of the same kind, if there is one."""
        limits = SCHEMES[self.scheme] | dict(self.limits)
        over_like_k = 0.0 if like_c is None else hot_c - like_c
        grade = NORMAL
        if self.scheme == "neta":
            grade = _neta(limits, hot_c - ambient_c, over_like_k)
        elif self.scheme == "dlt664":
            grade = _dlt664(limits, hot_c, hot_c - ambient_c, over_like_k)
        return OVER_LIMIT if grade in PASSING and self.limit_c is not None and hot_c > self.limit_c else grade


def _neta(limits: Mapping[str, float], over_ambient_k: float, over_like_k: float) -> str:
    if over_ambient_k > limits["ambient_now_k"] or over_like_k > limits["like_now_k"]:
        return "repair now"
    if over_ambient_k >= limits["ambient_monitor_k"]:
        return "monitor"
    if over_ambient_k >= limits["ambient_repair_k"] or over_like_k >= limits["like_repair_k"]:
        return "repair when possible"
    warm = over_ambient_k >= limits["ambient_investigate_k"] or over_like_k >= limits["like_investigate_k"]
    return "investigate" if warm else NORMAL


def _dlt664(limits: Mapping[str, float], hot_c: float, over_ambient_k: float, over_like_k: float) -> str:
    telling = over_like_k >= limits["least_difference_k"] and over_ambient_k > 0
    relative_percent = 100 * over_like_k / over_ambient_k if telling else 0
    if hot_c > limits["critical_c"] or (relative_percent >= limits["critical_percent"] and hot_c > limits["serious_c"]):
        return "critical"
    if hot_c >= limits["serious_c"] or relative_percent >= limits["serious_percent"]:
        return "serious"
    return "general" if relative_percent >= limits["general_percent"] else NORMAL
