"""Sets a frame against the dry floor with the lighting taken out: the network's input.

Everything is done on logarithms, where light multiplies in as an offset and a floor's texture is
the same whether it is bright, shaded or wet.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]

CHANNELS = 14

# Added to every grey level before the logarithm, so that noise in the blacks stays small.
_BLACK_OFFSET = 12.0
_LOG = np.log((np.arange(256) + _BLACK_OFFSET) / (128 + _BLACK_OFFSET)).astype(np.float32)
# A camera changes its gamma, which is a slope in logarithms, and its black level, which bends the dark end.
_TONE_BASIS = np.stack([_LOG, np.minimum(np.exp(-_LOG), 5)], axis=1)
# These hold the curve straight and the saturation as it was where the floor is too even to tell.
_TONE_RIDGE, _SATURATION_RIDGE = np.diag([0.01, 0.004]), 0.003
_SAMPLES = 700
# Brightness, red against green and yellow against blue; colour is doubled, being fainter.
_OPPONENT = np.array([[0.3, 0.55, 0.15], [2, -2, 0], [1, 1, -2]], np.float32)
# Mean difference between channels, in grey levels, under which a camera is in night mode.
_GREY_SPREAD = 0.6
# A change of about 8% is where the compression of differences sets in: faint water stays linear.
_KNEE = 0.08
_TEXTURE_KNEE, _EDGE_KNEE = 0.03, 0.015
# Light is estimated as a median over this many cells of this many pixels: wider than most puddles.
_LIGHT_CELL, _LIGHT_CELLS = 8, 11
_NEARBY_CELL = 4


def logarithm(pixels: Pixels) -> Floats:
    """Log brightness of each channel, 0 at middle grey."""
    return np.asarray(cv2.LUT(pixels, _LOG), dtype=np.float32)


def opponent(pixels: Pixels) -> Floats:
    """Log brightness, red against green, and yellow against blue."""
    return np.asarray(cv2.transform(logarithm(pixels), _OPPONENT), dtype=np.float32)


def is_grey(pixels: Pixels) -> bool:
    """Whether a picture has no colour, apart perhaps from an even cast."""
    sample = pixels[::4, ::4].astype(np.float32)
    return float(np.diff(sample, axis=2).std(axis=(0, 1)).mean()) < _GREY_SPREAD


def without_colour(pixels: Pixels) -> Pixels:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), dtype=np.uint8)


def _exposed_like(frame: Pixels, dry: Pixels) -> Floats:
    """`dry` in opponent colours, under the exposure, tone curve, white balance and saturation of most of `frame`."""
    step = max(1, int(np.sqrt(frame.shape[0] * frame.shape[1] / _SAMPLES)))
    levels = dry[::step, ::step].reshape(-1, 3)
    before, now, basis = _LOG[levels], _LOG[frame[::step, ::step].reshape(-1, 3)], _TONE_BASIS[levels]
    change = now - before
    residual = change - np.median(change, axis=0)
    for reach in (0.2, 0.06, 0.03):
        # Reweighting, ever more strictly, leaves out what has really changed.
        weight = 1 / (1 + (residual**2).sum(axis=1) / reach) ** 2
        weight /= weight.sum()
        mean_basis, mean_change = np.tensordot(weight, basis, 1), weight @ change
        centred = (basis - mean_basis).reshape(-1, 2)
        weighted = centred.T * np.repeat(weight / 3, 3)
        bend = np.linalg.solve(weighted @ centred + _TONE_RIDGE, weighted @ (change - mean_change).ravel())
        residual = change - mean_change - (centred @ bend).reshape(-1, 3)
    table = (_LOG + _TONE_BASIS @ bend)[:, None] + mean_change - mean_basis @ bend
    # A darker level must not come out brighter than a lighter one, nor any darker than black.
    table = np.maximum(np.minimum.accumulate(table[::-1])[::-1], _LOG[0])
    colours = (now - residual) @ _OPPONENT[1:].T
    usual = weight @ colours
    colours -= usual
    gain = weight @ (colours * (residual @ _OPPONENT[1:].T)).sum(axis=1)
    gain = np.clip(gain / (weight @ (colours**2).sum(axis=1) + _SATURATION_RIDGE), -0.5, 0.5)
    matrix = np.c_[_OPPONENT * [[1], [1 + gain], [1 + gain]], [0, *(-gain * usual)]]
    return np.asarray(cv2.transform(cv2.LUT(dry, table.astype(np.float32)[None]), matrix), dtype=np.float32)


def matched(frame: Pixels, dry: Pixels) -> tuple[Floats, Floats]:
    """Both pictures as log brightness and two colours, with `dry` exposed as `frame` is."""
    if is_grey(frame) or is_grey(dry):
        frame, dry = without_colour(frame), without_colour(dry)
    return opponent(frame), _exposed_like(frame, dry)


def _uneven_light(difference: Floats, cell: int) -> Floats:
    """The part of a difference that varies slowly over the picture."""
    height, width = difference.shape[:2]
    cells = (max(1, width // cell), max(1, height // cell))
    coarse = cv2.resize(difference, cells, interpolation=cv2.INTER_AREA)
    # OpenCV takes wide medians of bytes only; steps of 1% are fine enough.
    levels = np.clip(coarse * 100 + 128.5, 0, 255).astype(np.uint8)
    smooth = cv2.blur((cv2.medianBlur(levels, _LIGHT_CELLS).astype(np.float32) - 128) / 100, (3, 3))
    return np.asarray(cv2.resize(smooth, (width, height)), dtype=np.float32)


def _compress(values: Floats, knee: float) -> Floats:
    """Linear within the knee and a square root beyond, so faint and stark changes both show."""
    return np.asarray(values / np.sqrt(knee * (knee + np.abs(values))), dtype=np.float32)


def evidence(now: Floats, before: Floats) -> Floats:
    """The `CHANNELS` maps that the network reads, channels first, from the `matched` pictures."""
    difference = now - before
    local = difference - _uneven_light(difference, _LIGHT_CELL)
    # Under very uneven light, a faint puddle shows only against the floor right beside it, or by its edge.
    brightness = np.ascontiguousarray(difference[..., 0])
    nearby = brightness - _uneven_light(brightness, _NEARBY_CELL)
    edges = cv2.GaussianBlur(brightness, (3, 3), 0) - cv2.blur(brightness, (7, 7))
    grain_now, grain_before = (
        _compress(plane - cv2.blur(plane, (5, 5)), _TEXTURE_KNEE)
        for plane in (np.ascontiguousarray(now[..., 0]), np.ascontiguousarray(before[..., 0]))
    )
    # Near 1 where the floor's own texture still shows, and near 0 where something replaced it.
    energy = cv2.blur(grain_now**2 + grain_before**2, (5, 5))
    kept = 2 * cv2.blur(grain_now * grain_before, (5, 5)) / (energy + 0.05)
    planes = [
        *cv2.split(_compress(difference, _KNEE)),
        *cv2.split(_compress(local, _KNEE)),
        *cv2.split(now),
        grain_now,
        grain_before,
        kept,
        _compress(nearby, _KNEE),
        _compress(edges, _EDGE_KNEE),
    ]
    return np.stack(planes).astype(np.float32, copy=False)
