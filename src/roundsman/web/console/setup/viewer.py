"""One example, large; and for a detector, drawing its boxes."""

from __future__ import annotations

from functools import partial

from roundsman.errors import RoundsmanError
from roundsman.site.pictures import LONGEST_SHOWN
from roundsman.site.teaching.examples import PLAIN, Example, Examples, Labelled
from roundsman.site.users import Role
from roundsman.web.console import parts
from roundsman.web.console.setup import pieces, steps
from roundsman.web.console.setup.sketch import Shape, Sketch
from roundsman.web.console.visit import Visit


class Viewer:
    def __init__(self, visit: Visit, examples: Examples) -> None:
        self._visit, self._examples = visit, examples
        self._last_label = ""  # which the next box begins with

    async def open(self, example: Example) -> None:
        visit, source = self._visit, steps.example_path(self._examples.subject, example, LONGEST_SHOWN)
        if self._examples.subject.kind == "detect":
            self._ask_for_boxes(example, source, await visit.read(lambda: example.boxes))
            return
        with pieces.dialog(visit.time(example.time), "large") as showing:
            parts.picture(source, example.id)
            parts.text(example.path.name, "muted mono")
            parts.button(visit.t("Close"), partial(showing.set_value, False)).classes("self-end")

    def _ask_for_boxes(self, example: Example, source: str, boxes: list[Labelled]) -> None:
        """Saving goes on to the next picture that has none."""
        visit, t, shapes = self._visit, self._visit.t, [Shape.of("box", *box) for box in boxes]

        def last_label(_: object = None) -> str:
            return shapes[-1].name if shapes else self._last_label

        def put(_: str) -> Example | None:
            if not all(shape.name for shape in shapes):
                raise RoundsmanError("each box needs a label")
            self._examples.relabel(example.id, PLAIN, [Labelled(shape.name, shape.bounds) for shape in shapes])
            return next((each for each in reversed(self._examples.listed()) if each.label is None), None)

        async def save() -> bool:
            self._last_label = last_label()
            if (done := await visit.act(Role.ADMIN, put)) and done.value:
                await self.open(done.value)
            return bool(done)

        with pieces.dialog(t("Draw a box around each thing to find"), "large") as asking, parts.box("beside"):
            sketch = Sketch(visit, source, shapes, "box", last_label)
            with parts.box("stack"):
                parts.text(t("With no box, the picture is taught as having nothing in it."), "muted")
                sketch.add_list()
                pieces.dialog_buttons(visit, asking, t("Save"), save)
