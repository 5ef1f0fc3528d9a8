"""Charts in the console's look."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from nicegui import ui

INK, MUTED, GRID, FAIL, UNKNOWN = "#33414f", "#5d6873", "#e6e9ec", "#cc2b2b", "#7a4bb0"
SERIES = (INK, "#2f86d6", "#1fa187", "#a1795a", "#9aa5b1", "#7cc4e8")  # none of them an alarm's colour
VALUE_AXIS = {"type": "value", "scale": True, "splitLine": {"lineStyle": {"color": GRID}}}
TIME_AXIS = {
    "type": "time",
    "axisLabel": {"hideOverlap": True},
    "axisLine": {"onZero": False, "lineStyle": {"color": "#b4bcc4"}},
}


def wall_ms(moment: float, zone: ZoneInfo) -> int:
    """A time for a `TIME_AXIS`, which then shows the site's clock in any browser."""
    offset = datetime.fromtimestamp(moment, zone).utcoffset()
    return round(1000 * (moment + (offset.total_seconds() if offset else 0.0)))


class Chart(ui.echart):
    """ECharts. Its tooltips are drawn on the canvas, so a name in them is never taken for HTML."""

    def __init__(self, options: dict[str, Any], height_px: int = 280, **others: Any) -> None:
        usual = {
            "animation": False,
            "useUTC": True,
            "color": SERIES,
            "textStyle": {"color": MUTED},
            "grid": {"left": 8, "right": 16, "top": 28, "bottom": 8},
        }
        tooltip = {"trigger": "axis", **options.get("tooltip", {}), "renderMode": "richText", "confine": True}
        super().__init__(usual | options | {"tooltip": tooltip}, **others)
        self.style(f"height: {height_px}px; width: 100%")
