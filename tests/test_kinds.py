"""Each kind of inspection and output is in every table that docs/architecture.md says it must be."""

from pkgutil import resolve_name

import pytest

from roundsman import inspections, outputs
from roundsman.site.settings import Point
from roundsman.site.teaching.lesson import FOLDERED


@pytest.mark.parametrize(
    "table",
    [
        "site.teaching.examples:LEAST",
        "site.teaching.teacher:WANTED",
        "web.console.names:KINDS",
        "web.console.setup.job:JOBS",
        "web.console.setup.examples:ADVICE",
    ],
)
def test_a_site_knows_every_kind_of_inspection(table):
    assert inspections.KINDS.keys() <= resolve_name(f"roundsman.{table}").keys()


def test_examples_are_kept_by_label_but_for_dials_and_boxes():
    assert inspections.KINDS.keys() - set(FOLDERED) == {"gauge", "detect"}


@pytest.mark.parametrize("kind", inspections.KINDS)
def test_a_point_may_be_of_every_kind(kind):
    assert Point.model_validate({"camera": "a", "kind": kind}).kind == kind


def test_the_console_names_every_kind_of_output():
    assert outputs.KINDS.keys() == resolve_name("roundsman.web.console.outputs:KINDS").keys()
