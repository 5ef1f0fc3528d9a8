import pytest

from roundsman import Finding, Result, RoundsmanError, Verdict
from roundsman.geometry import Box
from roundsman.reports.trace import plot_trace


def result(value):
    findings = tuple(Finding(None, 1, Box(0, 0, 9, 9), zone, value, "bar", 0.1) for zone in ("inlet $\\x$", "outlet"))
    return Result(Verdict.PASS, value=value, findings=findings)


def test_each_dial_has_a_panel_and_gaps_are_marked(tmp_path):
    plot_trace([result(1), Result.unknown("covered"), result(2)], tmp_path / "trace.svg")
    drawn = (tmp_path / "trace.svg").read_text("utf-8")
    assert all(words in drawn for words in ("inlet $\\x$", "outlet", "no value", "Picture"))


@pytest.mark.parametrize(
    ("results", "name", "words"),
    [([result(1)], "trace.xlsx", "ends in"), ([Result.unknown("dark")], "a.png", "no value")],
)
def test_refuses_what_cannot_be_plotted(tmp_path, results, name, words):
    with pytest.raises(RoundsmanError, match=words):
        plot_trace(results, tmp_path / name)
