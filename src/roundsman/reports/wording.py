"""Results in words, as tables and drawings both give them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from roundsman.result import Finding, Result, ZoneResult

Worded = TypeVar("Worded", Result, Finding, ZoneResult)


def describe(item: Result | Finding) -> str:
    """Such as 'scratches 0.97', '4.2 ± 0.1 bar', 'edge: run 1.84' or 'wet over 3% of the floor'."""
    words = [f"{item.zone}:"] if isinstance(item, Finding) and item.zone else []
    if item.label:
        words.append(item.label)
    same = [item] if isinstance(item, Finding) else [each for each in item.findings if each.value == item.value]
    if item.unit == "px":  # which serves a trend, and tells a person nothing
        words += [_extent(each.area_share, each.zone) for each in same[:1] if each.area_share]
    elif item.value is not None:
        uncertainty = f"± {same[0].uncertainty:.2g}" if same and same[0].uncertainty else ""
        words += ["at least"] if same and same[0].at_least else []
        words += [f"{item.value:.4g}" if abs(item.value) < 1e4 else f"{item.value:.0f}", uncertainty, item.unit or ""]
        words += [f"[{same[0].grade}]"] if same and same[0].grade else []
    elif item.score is not None:
        words.append(f"{item.score:.2f}")
    text = " ".join(filter(None, words))
    return f"{text} ({item.reason})" if text and item.reason else text or item.reason or ""


def _extent(share: float, zone: str | None) -> str:
    return f"over {float(f'{100 * share:.2g}'):g}% of the {'zone' if zone else 'floor'}"


def aligned(rows: Iterable[Iterable[object]]) -> str:
    """A table for the terminal, each column as wide as its widest cell."""
    table = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def printable(text: str) -> str:
    """The text on one line, with nothing in it that a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def storable(item: Worded) -> Worded:
    """With every text printable. A class is named after its folder, which may be in any encoding."""
    texts = {name: text for name, text in vars(item).items() if isinstance(text, str) and not text.isprintable()}
    changes: dict[str, Any] = {name: printable(text) for name, text in texts.items()}
    if isinstance(item, Result):
        changes |= {"findings": tuple(map(storable, item.findings)), "zones": tuple(map(storable, item.zones))}
    return replace(item, **changes) if changes else item
