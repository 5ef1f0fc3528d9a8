"""Fields for the keys of a section of `site.toml`. Only what was changed is written."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import Any

from nicegui import ui
from pydantic import BaseModel

from roundsman.settings import format_duration
from roundsman.web.console.visit import Visit


class Form:
    """A key within a table is written with a point, as in "alarm.above". An empty field means the default."""

    def __init__(self, visit: Visit, section: BaseModel | None) -> None:
        self._visit, self._section = visit, section
        self._fields: dict[str, tuple[Any, Any]] = {}  # each with what it first held
        self._meanings: dict[str, Mapping[str, Any]] = {}

    def text(self, key: str, label: str, hint: str = "") -> ui.input:
        field = ui.input(label, value=str(self._stored(key) or ""))
        self._add(key, field, hint)
        return field

    def duration(self, key: str, label: str, hint: str = "") -> ui.input:
        stored = self._stored(key)
        field = ui.input(label, value="" if stored is None else format_duration(stored))
        self._add(key, field, hint)
        return field

    def number(self, key: str, label: str, hint: str = "", unit: str | None = None) -> ui.number:
        field = ui.number(label, value=self._stored(key), suffix=unit)
        self._add(key, field, hint)
        return field

    def choice(self, key: str, label: str, options: Mapping[str, str], hint: str = "", usual: str = "") -> ui.select:
        """`usual` is the option that stands for the default."""
        stored = self._stored(key) or usual
        field = ui.select({stored: stored} | dict(options) if stored not in options else dict(options), label=label)
        field.value = stored
        self._add(key, field, hint)
        return field

    def among(self, key: str, label: str, options: Mapping[str, Any], hint: str = "") -> ui.select:
        """For values that are not text, each under its words. The first is the default."""
        stored, values = self._stored(key), list(options.values())
        if isinstance(stored, BaseModel):
            values = [each and {name: getattr(stored, name) for name in each} == each and stored for each in values]
        field = ui.select(list(options), label=label)
        field.value = list(options)[values.index(stored) if stored in values else 0]
        self._meanings[key] = options
        self._add(key, field, hint)
        return field

    def switch(self, key: str, label: str, usual: bool = False) -> ui.checkbox:
        field = ui.checkbox(label, value=usual if self._stored(key) is None else self._stored(key))
        self._add(key, field, "")
        return field

    def changes(self) -> dict[str, Any]:
        """For `editing.update`."""
        keys: dict[str, Any] = {}
        for key, (field, first) in self._fields.items():
            if (value := field.value) != first:
                if key in self._meanings:
                    value = copy(self._meanings[key][value])
                elif isinstance(value, str):
                    value = value.strip() or None
                elif isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
                    value = int(value)
                table, _, inner = key.rpartition(".")
                if (within := keys.setdefault(table, {}) if table else keys) is not None:
                    within[inner] = value
        return keys

    def _stored(self, key: str) -> Any:
        here: Any = self._section
        for step in key.split("."):
            if not isinstance(here, BaseModel) or step not in here.model_fields_set:
                return None
            here = getattr(here, step)
        return here

    def _add(self, key: str, field: Any, hint: str) -> None:
        if hint:
            field.props["hint"] = hint
        self._fields[key] = field, field.value
