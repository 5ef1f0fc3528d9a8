"""Temperatures in false colour, with the bar that explains them."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from roundsman.frames import Pixels
from roundsman.reports.fonts import font_for

TICKS = 5
TOP_SHARE = 0.9998  # of the pixels: a dead one must not use up the palette


def span_c(celsius: NDArray[np.float32]) -> tuple[float, float]:
    low, high = np.nanquantile(celsius, (0.01, TOP_SHARE))
    return float(low), float(max(high, low + 1))


def in_palette(celsius: NDArray[np.float32], span: tuple[float, float]) -> Pixels:
    levels = np.clip(np.nan_to_num((celsius - span[0]) / (span[1] - span[0])), 0, 1)
    return np.ascontiguousarray(
        cv2.applyColorMap((255 * levels).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1], np.uint8
    )


def colour_bar(span: tuple[float, float], height: int, text_px: int, background: tuple[int, int, int]) -> Image.Image:
    panel, length = Image.new("RGB", (7 * text_px, height), background), max(2, height - 2 * text_px)
    ramp = np.linspace(span[1], span[0], length, dtype=np.float32)[:, None].repeat(text_px, axis=1)
    panel.paste(Image.fromarray(in_palette(ramp, span)), (0, text_px))
    for share in np.linspace(0, 1, TICKS).tolist():
        text = f"{span[1] - share * (span[1] - span[0]):.1f} °C"
        ImageDraw.Draw(panel).text(
            (1.4 * text_px, text_px + share * length), text, "white", font_for(text, text_px), "lm"
        )
    return panel
