from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest

from roundsman.records import PointStatus, Quality, Record
from roundsman.result import Result, Verdict
from roundsman.site.settings import AlarmRule
from roundsman.web.console.names import share
from roundsman.web.console.tiles import spark_of, standing_of, tile_of
from roundsman.web.console.words import Words

ENGLISH = Words("en", ZoneInfo("UTC"))
READING = Record(1, "p", 0.0, Result(Verdict.PASS, value=4.2, unit="bar"))
GOOD = PointStatus("p", "gauge", "c", "Hall", "Hall", 2.0, (), (), Quality.GOOD, None, READING)


@pytest.mark.parametrize("quality", sorted(set(Quality) - {Quality.GOOD}))
def test_a_reading_shows_only_while_it_may_be_believed(quality):
    assert (tile_of(GOOD, ENGLISH)["reading"], standing_of(GOOD)) == ("4.2", "normal")
    doubtful = replace(GOOD, quality=quality)
    tile = tile_of(doubtful, ENGLISH)
    assert (tile["reading"], tile["unit"]) == ("—", None)
    assert tile["state"] not in ("Pass", "Normal")
    assert standing_of(doubtful) != "normal"


def test_a_stale_tile_is_in_colour_and_its_picture_is_struck_out():
    tile = tile_of(replace(GOOD, quality=Quality.STALE, late=True, held="suppressed"), ENGLISH)
    assert (tile["tone"], tile["state"], tile["stale"], tile["flags"]) == (
        "unknown",
        "Stale",
        True,
        ["Late", "Suppressed"],
    )


def test_a_small_trend_breaks_where_nothing_was_known():
    spark = spark_of([("pass", 4.0), ("unknown", None), ("pass", 5.0), ("fail", 8.0)], AlarmRule(above=6))
    assert spark == {"limit": "M0 50H48", "values": "M45 92h0M47 71h0L48 8"}
    assert spark_of([("pass", 0.0)], AlarmRule())["values"] == "M48 50h0"
    assert set(spark_of([("pass", None), ("fail", None)], AlarmRule())) == {"bars pass", "bars fail"}


def test_only_a_perfect_yield_is_100_percent():
    assert [share(*each) for each in ((99_999, 100_000), (5, 5), (0, 0))] == ["99.9%", "100%", "—"]
