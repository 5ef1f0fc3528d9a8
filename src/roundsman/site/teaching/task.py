"""What the teaching process does. It has a module of its own, so that the process need not import the site."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from roundsman import inspections
from roundsman.errors import RoundsmanError


def teach(kind: str, pictures: Path, options: dict[str, Any], output: Path) -> tuple[str, ...]:
    """Returns the summary."""
    try:
        model = inspections.teach(kind, pictures, **options)
    except RoundsmanError as error:
        raise RoundsmanError(without(pictures, str(error))) from None
    summary = tuple(without(pictures, line) for line in model.teaching.summary)
    replace(model, teaching=replace(model.teaching, summary=summary)).save(output)
    return summary


def without(pictures: Path, words: str) -> str:
    """The words, with no mention of the passing copy that was taught from."""
    return words.replace(f"{pictures}{os.sep}", "").replace(str(pictures), "the examples")
