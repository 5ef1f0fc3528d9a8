"""A result drawn on its frame."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from roundsman.files import replacing
from roundsman.frames import Frame, Pixels, resize
from roundsman.frames.frame import to_rgb
from roundsman.geometry import Layout, Point
from roundsman.reports.fonts import font_for
from roundsman.reports.palette import colour_bar, in_palette, span_c
from roundsman.reports.wording import describe, printable
from roundsman.result import Finding, Result, Verdict

Colour = tuple[int, int, int]

COLOURS: dict[Verdict, Colour] = {
    Verdict.PASS: (24, 134, 72),
    Verdict.FAIL: (208, 40, 40),
    Verdict.UNKNOWN: (176, 112, 0),
}
GUIDE: Colour = (0, 140, 220)
QUIET: Colour = (235, 238, 240)
IGNORED: Colour = (130, 130, 130)
BACKGROUND: Colour = (40, 44, 48)
LEAST_SIDE = 512  # a smaller picture is enlarged, so that the words fit
MOST_PIXELS = 12_000_000
LONGEST_SIDE = 30_000
HEAT_OPACITY = 0.45


class _Canvas:
    """Takes points in the frame's pixels, whatever size the drawing has."""

    def __init__(self, pixels: Pixels, scale: float) -> None:
        self.image = Image.fromarray(pixels)
        self.pen = ImageDraw.Draw(self.image)
        self.scale = scale
        self.text_px = max(14, min(self.image.size) // 42)

    def line(self, points: Any, colour: Colour, *, closed: bool, heavy: bool = False) -> None:
        scaled = [(x * self.scale, y * self.scale) for x, y in points]
        width = max(1, self.text_px // (6 if heavy else 12))
        if heavy:  # a white casing, as the part may be of the same colour
            self.pen.line(scaled + scaled[:closed], "white", width + 2, joint="curve")
        self.pen.line(scaled + scaled[:closed], colour, width, joint="curve")

    def tag(self, corner: Sequence[float], text: str, colour: Colour, *, above: bool = False) -> None:
        text = printable(text)
        font = font_for(text, self.text_px)
        width, height = font.getlength(text) + 8, self.text_px + 6
        x = max(0, min(corner[0] * self.scale, self.image.width - width))
        y = max(0, min(corner[1] * self.scale - height * above, self.image.height - height))
        self.pen.rectangle((x, y, x + width, y + height), colour, "white")
        self.pen.text((x + 4, y + height / 2), text, "white", font, anchor="lm")


def draw_result(frame: Frame, result: Result, layout: Layout | None = None, longest: int = LONGEST_SIDE) -> Pixels:
    """The frame under a banner with the verdict, with the zones, the findings and any evidence."""
    scale = max(1.0, LEAST_SIDE / max(frame.size))
    scale = min(scale, (MOST_PIXELS / (frame.width * frame.height)) ** 0.5, longest / max(frame.size))
    evidence, colour, pixels, span = result.evidence, COLOURS[result.verdict], frame.pixels, None
    if evidence and evidence.temperature_c is not None:
        pixels = in_palette(evidence.temperature_c, span := span_c(evidence.temperature_c))
    pixels = to_rgb(resize(pixels, max(1, round(frame.width * scale)), max(1, round(frame.height * scale))))
    if evidence and evidence.heat is not None:
        pixels = _heated(pixels, evidence.heat)

    canvas = _Canvas(pixels, scale)
    _draw_zones(canvas, frame, result, layout or Layout())
    for line in evidence.lines if evidence else ():
        canvas.line(line.points, colour if line.emphasis else GUIDE, closed=line.closed, heavy=line.emphasis)
    for point, text in evidence.captions if evidence else ():
        canvas.tag(point, text, GUIDE)
    for finding in result.findings:
        canvas.line(_corners(finding), COLOURS[finding.verdict or result.verdict], closed=True, heavy=True)
    for finding in reversed(result.findings):  # the main finding's words go on top
        if finding.box != (0, 0, *frame.size):
            canvas.tag(finding.box, _brief(finding), COLOURS[finding.verdict or result.verdict], above=True)

    panels = [canvas.image]
    if span:
        panels.append(colour_bar(span, canvas.image.height, canvas.text_px, BACKGROUND))
    if evidence and evidence.reference is not None:
        beside = _Canvas(to_rgb(resize(evidence.reference, *canvas.image.size)), 1)
        beside.tag((0, 0), evidence.reference_title, BACKGROUND)
        panels.append(beside.image)
    return _under_banner(panels, f"{result.verdict.upper()}  {describe(result)}", colour, canvas.text_px + 4)


def mark_result(frame: Frame, result: Result, layout: Layout, longest: int) -> Pixels:
    """Quick and quiet: no banner and no evidence, colour only on what did not pass, and words only where they fit."""
    scale = min(longest / max(frame.size), max(1.0, LEAST_SIDE / max(frame.size)))
    pixels = in_palette(frame.thermal.celsius, span_c(frame.thermal.celsius)) if frame.thermal else frame.pixels
    size = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
    canvas = _Canvas(to_rgb(resize(pixels, *size)), scale)
    canvas.text_px = max(18, max(size) // 52)  # it is shown smaller than it is
    for zone in layout.zones:
        canvas.line(zone.outline(*frame.size), QUIET, closed=True)
    for finding in reversed(result.findings):
        verdict = finding.verdict or result.verdict
        passed = verdict is Verdict.PASS
        canvas.line(_corners(finding), QUIET if passed else COLOURS[verdict], closed=True, heavy=not passed)
        if longest >= LEAST_SIDE and finding.box != (0, 0, *frame.size):
            canvas.tag(finding.box, _brief(finding), BACKGROUND if passed else COLOURS[verdict], above=True)
    return np.asarray(canvas.image)


def write_drawing(path: Path, frame: Frame, result: Result, layout: Layout | None = None) -> None:
    with replacing(path) as file:
        Image.fromarray(draw_result(frame, result, layout)).save(file, "JPEG", quality=90, subsampling=0)


def _corners(finding: Finding) -> Sequence[Point]:
    x0, y0, x1, y1 = finding.box
    return finding.outline or ((x0, y0), (x1, y0), (x1, y1), (x0, y1))


def _brief(finding: Finding) -> str:
    """The banner has room for the grade and the reason; a tag would hide its neighbours."""
    label = finding.label if finding.max_c is None else None
    return describe(replace(finding, label=label, grade=None, reason=None)) or "unknown"


def _heated(pixels: Pixels, heat: NDArray[np.float32]) -> Pixels:
    """Cyan to magenta, which neither rust nor the usual paints can be taken for."""
    heat = np.clip(resize(heat / max(1.0, float(heat.max())), pixels.shape[1], pixels.shape[0]), 0, 1)
    glow = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_COOL)[..., ::-1].copy()
    opacity = HEAT_OPACITY * np.clip(2.5 * heat - 0.4, 0, 1)
    return np.asarray(cv2.blendLinear(glow, pixels, opacity, 1 - opacity), np.uint8)


def _draw_zones(canvas: _Canvas, frame: Frame, result: Result, layout: Layout) -> None:
    judged = {zone.name: zone for zone in result.zones}
    for zone in layout.ignored:
        canvas.line(zone.outline(*frame.size), IGNORED, closed=True)
        canvas.tag(zone.box(*frame.size), "ignored", IGNORED)
    for zone in layout.zones:
        own, box = judged.get(zone.name), zone.box(*frame.size)
        colour = COLOURS[own.verdict] if own else GUIDE
        canvas.line(zone.outline(*frame.size), colour, closed=True)
        canvas.tag((box.x0, box.y1), f"{zone.name}: {own.verdict}" if own else zone.name, colour, above=True)


def _under_banner(panels: list[Image.Image], text: str, colour: Colour, text_px: int) -> Pixels:
    text, gap = printable(text), text_px // 2
    font = font_for(text, text_px)
    width = max(LEAST_SIDE, sum(panel.width + gap for panel in panels) - gap)
    lines = textwrap.wrap(text, int(0.93 * len(text) * (width - 2 * gap) / font.getlength(text)))
    top = len(lines) * (text_px + 4) + 2 * gap
    sheet = Image.new("RGB", (width, top + panels[0].height), BACKGROUND)
    pen = ImageDraw.Draw(sheet)
    pen.rectangle((0, 0, width, top), colour)
    for number, line in enumerate(lines):
        pen.text((gap, gap + (number + 0.5) * (text_px + 4)), line, "white", font, anchor="lm")
    for number, panel in enumerate(panels):
        sheet.paste(panel, (sum(each.width + gap for each in panels[:number]), top))
    return np.asarray(sheet)
