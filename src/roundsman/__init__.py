"""Roundsman does a plant's inspection round with cameras."""

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roundsman.errors import RoundsmanError
    from roundsman.inspections import load, teach
    from roundsman.inspections.gauge.photo import read_gauges
    from roundsman.inspections.model import Model
    from roundsman.inspections.thermal.survey import read_thermal
    from roundsman.reports import evaluate
    from roundsman.reports.comparison import compare
    from roundsman.result import Finding, Result, Verdict

# Unless this is set before it loads, ONNX Runtime keeps an identifier for the machine and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Finding",
    "Model",
    "Result",
    "RoundsmanError",
    "Verdict",
    "compare",
    "evaluate",
    "load",
    "read_gauges",
    "read_thermal",
    "teach",
]

# Resolved on first use, so that `roundsman --help` does not wait for NumPy and OpenCV.
_HOMES = {
    "Finding": "result",
    "Model": "inspections.model",
    "Result": "result",
    "RoundsmanError": "errors",
    "Verdict": "result",
    "compare": "reports.comparison",
    "evaluate": "reports",
    "load": "inspections",
    "read_gauges": "inspections.gauge.photo",
    "read_thermal": "inspections.thermal.survey",
    "teach": "inspections",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'roundsman' has no attribute {name!r}")
        return resolve_name(f"roundsman.{_HOMES[name]}:{name}")
