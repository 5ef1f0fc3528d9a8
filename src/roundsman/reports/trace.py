"""Readings or temperatures over time, as a plot."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.result import Finding, Result

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
MAKER, LARGEST_PLOT_BYTES = b"Matplotlib", 2**25  # it names itself in every format but JPEG
LOG_RATIO = 1000  # positive values that span this ratio get a logarithmic axis


def check_plot(path: Path) -> str:
    """The plot's format. An earlier plot is replaced and a photo is not, as it would be by `--plot *.jpg`."""
    kind = path.suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise RoundsmanError(f"{path}: a plot's name ends in .{', .'.join(FORMATS)}")
    with suppress(OSError), path.open("rb") as earlier:
        if (contents := earlier.read(LARGEST_PLOT_BYTES)) and MAKER not in contents:
            raise RoundsmanError(f"{path}: exists and is not a plot, so it is left as it is; give another name")
    return kind


def plot_trace(results: Sequence[Result], path: Path) -> None:
    """One panel for each zone. A frame that was not read leaves a gap, marked at the foot."""
    kind = check_plot(path)
    dials: dict[str | None, dict[int, Finding]] = defaultdict(dict)
    for index, result in enumerate(results):
        for rank, finding in enumerate(result.findings):
            if finding.value is not None and (finding.zone or rank == 0):
                dials[finding.zone][index] = finding
    if not dials:
        raise RoundsmanError(f"{path}: no value was read, so there is nothing to plot")
    times = np.array([result.time_s for result in results], float)
    timed = bool(np.isfinite(times).all() and (np.diff(times) >= 0).all())
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((9, 1.2 + 2.4 * len(dials)), layout="constrained")
        panels = figure.subplots(len(dials), sharex=True, squeeze=False)[:, 0]
        for axes, (zone, found) in zip(panels, dials.items(), strict=True):
            _draw(axes, times.tolist() if timed else range(1, len(results) + 1), zone, found)
        panels[-1].set_xlabel("Time (s)" if timed else "Picture")
        with replacing(path) as file:
            signed: dict[str, Any] = {"pil_kwargs": {"comment": MAKER}} if kind.startswith("jp") else {}
            figure.savefig(file, format=kind, dpi=120, **signed)


def _draw(axes: Axes, steps: Sequence[float], zone: str | None, found: dict[int, Finding]) -> None:
    values, spreads = np.full((2, len(steps)), np.nan)
    for index, finding in found.items():
        values[index], spreads[index] = finding.value, finding.uncertainty or 0
    axes.fill_between(steps, values - spreads, values + spreads, alpha=0.25, linewidth=0)
    axes.plot(steps, values, marker=".", markersize=4)
    if (missing := np.isnan(values)).any():
        foot = axes.get_xaxis_transform()
        axes.plot(np.array(steps)[missing], [0.02] * missing.sum(), "|", color="grey", transform=foot, label="no value")
        axes.legend(frameon=False)
    if np.nanmin(values) > 0 and np.nanmax(values) > LOG_RATIO * np.nanmin(values):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
    axes.set(title=zone or "", ylabel=next(iter(found.values())).unit or "Value")
    axes.grid(alpha=0.3)
