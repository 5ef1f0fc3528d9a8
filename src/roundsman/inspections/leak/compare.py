"""Sets a frame against the dry floor with the lighting taken out: the network's input.

Everything is done on logarithms, where light multiplies in as an offset and a floor's texture is
the same whether it is bright, shaded or wet.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]

CHANNELS = 12

# Added to every grey level before the logarithm, so that noise in the blacks stays small.
_BLACK_OFFSET = 12.0
_LOG = np.log((np.arange(256) + _BLACK_OFFSET) / (128 + _BLACK_OFFSET)).astype(np.float32)
# Brightness, red against green and yellow against blue; colour is doubled, being fainter.
_OPPONENT = np.array([[0.3, 0.55, 0.15], [2, -2, 0], [1, 1, -2]], np.float32)
# Mean difference between channels, in grey levels, under which a camera is in night mode.
_GREY_SPREAD = 0.6
# A change of about 8% is where the compression of differences sets in: faint water stays linear.
_KNEE = 0.08
_TEXTURE_KNEE = 0.03
# Light is estimated as a median over this many cells of this many pixels: wider than most puddles.
_LIGHT_CELL, _LIGHT_CELLS = 8, 11


def logarithm(pixels: Pixels) -> Floats:
    """Log brightness of each channel, 0 at middle grey."""
    return np.asarray(cv2.LUT(pixels, _LOG), dtype=np.float32)


def is_grey(pixels: Pixels) -> bool:
    """Whether a picture has no colour, apart perhaps from an even cast."""
    sample = pixels[::4, ::4].astype(np.float32)
    return float(np.diff(sample, axis=2).std(axis=(0, 1)).mean()) < _GREY_SPREAD


def without_colour(pixels: Pixels) -> Pixels:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), dtype=np.uint8)


def _tone_curve(frame: Floats, dry: Floats) -> Floats:
    """The 3x4 matrix of exposure, contrast and white balance that takes most of `dry` to `frame`."""
    step = max(1, int(np.sqrt(frame.shape[0] * frame.shape[1] / 500)))
    x = np.ascontiguousarray(dry[::step, ::step].reshape(-1, 3).T)
    y = frame[::step, ::step].reshape(-1, 3).T - x
    slope, offset = 0.0, np.median(y, axis=1, keepdims=True)
    for _ in range(3):
        # Reweighting leaves out what has really changed; the ridge holds a flat floor's slope at 1.
        weight = 1 / (1 + ((y - slope * x - offset) ** 2).sum(axis=0) / 0.03) ** 2
        weight /= weight.sum()
        mean_x, mean_y = (x @ weight)[:, None], (y @ weight)[:, None]
        covariance = (((x - mean_x) * (y - mean_y)) @ weight).mean()
        slope = float(np.clip(covariance / ((((x - mean_x) ** 2) @ weight).mean() + 0.01), -0.5, 0.5))
        offset = mean_y - slope * mean_x
    return np.hstack([np.eye(3) * (1 + slope), offset]).astype(np.float32)


def matched(frame: Pixels, dry: Pixels) -> tuple[Floats, Floats]:
    """Both pictures as log brightness and two colours, with `dry` exposed as `frame` is."""
    if is_grey(frame) or is_grey(dry):
        frame, dry = without_colour(frame), without_colour(dry)
    now, before = logarithm(frame), logarithm(dry)
    return (
        np.asarray(cv2.transform(now, _OPPONENT), dtype=np.float32),
        np.asarray(cv2.transform(before, _OPPONENT @ _tone_curve(now, before)), dtype=np.float32),
    )


def uneven_light(difference: Floats) -> Floats:
    """The part of a difference that varies slowly over the picture."""
    height, width = difference.shape[:2]
    cells = (max(1, width // _LIGHT_CELL), max(1, height // _LIGHT_CELL))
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
    local = difference - uneven_light(difference)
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
    ]
    return np.stack(planes).astype(np.float32, copy=False)
