"""A picture to draw zones, boxes and marks on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from nicegui import ui
from nicegui.events import GenericEventArguments, ValueChangeEventArguments

from roundsman.geometry import Point, Zone
from roundsman.web.console import parts
from roundsman.web.console.setup import pieces
from roundsman.web.console.visit import Visit
from roundsman.web.console.words import message

Sort = Literal["zone", "ignore", "box", "pivot", "mark"]

TOOLS: dict[Sort, str] = {"zone": "outline", "ignore": "outline", "box": "box", "pivot": "point", "mark": "point"}
NAMED = {"zone": message("Zone's name"), "box": message("Label"), "mark": message("Value at this mark")}
UNNAMED = {"ignore": message("Ignored area"), "pivot": message("Pivot")}


@dataclass(eq=False)
class Shape:
    sort: Sort
    name: str
    points: list[Point]

    @classmethod
    def of(cls, sort: Sort, name: str, numbers: Sequence[float]) -> Shape:
        return cls(sort, name, list(Zone.from_numbers(name, numbers).points))

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        xs, ys = zip(*self.points, strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def numbers(self) -> tuple[float, ...]:
        """Four for a rectangle, as a person would write it."""
        x0, y0, x1, y1 = self.bounds
        is_rectangle = sorted(self.points) == [(x0, y0), (x0, y1), (x1, y0), (x1, y1)]
        return self.bounds if is_rectangle else tuple(number for point in self.points for number in point)


class Sketch(ui.element, component="sketch.js"):
    """`name_for` names a new shape. The shapes are listed, to be named and deleted, where `add_list` is called."""

    def __init__(
        self, visit: Visit, source: str, shapes: list[Shape], sort: Sort, name_for: Callable[[Sort], str]
    ) -> None:
        super().__init__()
        self._visit, self.shapes, self._name_for = visit, shapes, name_for
        self.props.update(src=source, words={"picture": visit.t("Picture"), "zoom": visit.t("Zoom")})
        self.on_drawn: Callable[[Shape], object] = lambda _: None
        self.on("drawn", self._drawn).on("moved", self._moved)
        self.use(sort)
        self._send()

    def use(self, sort: Sort) -> None:
        self._sort, self.props["tool"] = sort, TOOLS[sort]

    def add_list(self) -> None:
        self._list = parts.box("stack shapes")
        for shape in self.shapes:
            self._add_line(shape)

    def _add_line(self, shape: Shape, *, focus: bool = False) -> None:
        t = self._visit.t
        with self._list, parts.box("line no-wrap") as line:
            parts.box(f"swatch {shape.sort}", "span")
            if shape.sort in NAMED:
                field = ui.input(t(NAMED[shape.sort]), value=shape.name, on_change=partial(self._rename, shape))
                field.classes("grow").props("autofocus" if focus else "")
            else:
                parts.text(t(UNNAMED[shape.sort]), "grow")
            pieces.icon_button("close", t("Delete"), partial(self._delete, shape, line))

    def _drawn(self, event: GenericEventArguments) -> None:
        pivot = next((each for each in self.shapes if each.sort == self._sort == "pivot"), None)
        if pivot:
            pivot.points = _points(event)
        else:
            self.shapes.append(shape := Shape(self._sort, self._name_for(self._sort), _points(event)))
            self._add_line(shape, focus=not shape.name)
            self.on_drawn(shape)
        self._send()

    def _moved(self, event: GenericEventArguments) -> None:
        self.shapes[int(event.args["index"])].points = _points(event)
        self._send()

    def _rename(self, shape: Shape, event: ValueChangeEventArguments[str | None]) -> None:
        shape.name = (event.value or "").strip()
        self._send()

    def _delete(self, shape: Shape, line: ui.element) -> None:
        self.shapes.remove(shape)
        line.delete()
        self._send()

    def _send(self) -> None:
        self.props["shapes"] = [dict(vars(shape)) for shape in self.shapes]


def _points(event: GenericEventArguments) -> list[Point]:
    return [(float(x), float(y)) for x, y in event.args["points"]]
