"""Plots for reports."""

import base64
import io
import warnings
from collections.abc import Callable

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Text stays text: the browser finds a font for any script, and a class named "$5" is not taken for mathematics.
_STYLE = {"svg.fonttype": "none", "text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def plot_url(draw: Callable[[Axes], object], size_in: tuple[float, float] = (6.0, 4.5)) -> str:
    """What `draw` puts on a pair of axes, as an SVG data URL."""
    buffer = io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size_in, layout="constrained")
        draw(figure.subplots())
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
