"""Everything that changes the picture of a floor without touching it: light, air and the camera."""

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.scenes import floor_brush as brush
from roundsman.scenes.floor_brush import Floats, Rng, Shape, floats
from roundsman.scenes.floor_things import silhouette


def _straight_edged(rng: Rng, shape: Shape) -> Floats:
    """The patch of a window, a door, a roof edge or a row of pipes."""
    length, width = brush.log_uniform(rng, 16, 300), brush.log_uniform(rng, 6, 110)
    pitch, angle = width * rng.uniform(1.15, 2.5), rng.uniform(0, np.pi) * (rng.random() < 0.8)
    skew = floats([[1, 0], [rng.normal(0, 0.4), rng.uniform(0.5, 1)]])
    centre = brush.anywhere(rng, shape)
    bars = [
        brush.rectangle(-length / 2, i * pitch - width / 2, length / 2, i * pitch + width / 2)
        for i in range(rng.choice([1, 1, 1, 2, 4]))
    ]
    outlines = [brush.rotated(bar, angle) @ skew + centre for bar in bars]
    return brush.blur(brush.polygon_mask(shape, *outlines), brush.log_uniform(rng, 0.6, 6))


def _soft_patch(rng: Rng, shape: Shape) -> Floats:
    """A rounded patch with a wide penumbra."""
    radius = brush.log_uniform(rng, 5, 55)
    outline = brush.rotated(brush.ellipse(0, 0, radius, radius * rng.uniform(0.25, 1)), rng.normal())
    mask = brush.polygon_mask(shape, outline + brush.anywhere(rng, shape))
    return brush.blur(mask, max(rng.uniform(2.2, 3.2), radius * rng.uniform(0.08, 0.45)))


def cast_shadow(rng: Rng, picture: Floats) -> Floats:
    """`picture` under the shadow of something out of view, or of a cloud."""
    shape, style = picture.shape, rng.random()
    if style < 0.4:
        mask = _straight_edged(rng, shape)
    elif style < 0.7:
        mask = _soft_patch(rng, shape)
    elif style < 0.88:
        mask = brush.blur(silhouette(rng, shape), brush.log_uniform(rng, 0.9, 6))
    else:
        mask = np.clip(brush.noise(rng, shape, rng.uniform(18, 60)) * rng.uniform(0.5, 1.3), 0, 1)
    # Shade is lit by the sky or by other lamps, so it differs a little in colour.
    loss = rng.uniform(0.1, 0.62) * (1 + rng.normal(0.04, 0.07) * floats((1, 0, -1)))
    return picture * (1 - brush.tinted(mask, floats(loss)))


def shine(rng: Rng, picture: Floats) -> Floats:
    """`picture` with a patch of sun, the glare of a lamp, or a puff of dust or steam."""
    shape, style = picture.shape, rng.random()
    if style < 0.6:
        mask = _straight_edged(rng, shape) if style < 0.45 else _soft_patch(rng, shape)
        gain = rng.uniform(0.15, 1.1) * (1 + rng.normal(0.1, 0.15) * floats((1, 0, -1)))
        return picture * (1 + brush.tinted(mask, floats(gain)))
    wisps = np.clip(1 + rng.uniform(0, 0.3) * brush.noise(rng, shape, 6, 14), 0, 1.3)
    plume = _soft_patch(rng, shape) if rng.random() < 0.6 else brush.blur(_straight_edged(rng, shape), 2)
    mask = plume * wisps * rng.uniform(0.15, 0.75)
    hue = rng.uniform(0.05, 0.15) if rng.random() < 0.6 else rng.random()
    veil = brush.colour(hue, rng.uniform(0, 0.35), rng.uniform(0.5, 1))
    return brush.mix(picture, brush.tinted(np.ones_like(mask), veil), mask)


def switch_lights(rng: Rng, picture: Floats, facing: Floats | None = None) -> Floats:
    """`picture` under other lamps. `facing` tells its surfaces apart, which each change alone."""
    shape, strength = picture.shape, rng.uniform(0.15, 1.2)
    pools = brush.noise(rng, shape, brush.log_uniform(rng, 28, 130), brush.log_uniform(rng, 20, 110))
    field = strength * 0.6 * (np.tanh(pools * rng.uniform(1, 2.5)) if rng.random() < 0.5 else pools)
    if facing is not None:
        raised = floats(facing > 0)
        own = rng.normal(0.1, 0.4) + rng.uniform(0, 0.5) * np.sin(facing * rng.uniform(5, 30))
        if rng.random() < 0.5:  # what stands up is lit by other lamps than the floor is
            own = own - field + 0.3 * brush.noise(rng, shape, 40)
        field += brush.blur(floats(strength * own * raised), 0.6)
        for sign in (-1, 1):  # its old shadow goes, and a new one comes
            dx, dy = rng.normal(0, 6, 2)
            shadow = brush.blur(brush.warp(raised, [[1, 0, dx], [0, 1, dy]]), brush.log_uniform(rng, 1, 6))
            field += sign * rng.uniform(0, 0.45) * shadow * (1 - raised)
    cast = brush.tinted(pools, floats(rng.normal(0, 0.05 * strength, 3)))
    return floats(picture * np.exp(brush.spread(field) + cast - strength * rng.uniform(0, 0.8)))


def night_mode(rng: Rng, picture: Floats) -> Floats:
    """Grey, lit from the camera, with dyes as bright as the infrared finds them."""
    weights = floats((0.3, 0.59, 0.11)) + floats(rng.normal(0, 0.3, 3)) * (rng.random() < 0.6)
    grey = floats(cv2.transform(picture, floats(weights + (1 - weights.sum()) / 3)[None]))
    rows, columns = (np.linspace(-1, 1, n) + rng.normal(0, 0.4) for n in picture.shape[:2])
    beam = np.exp(-rng.uniform(0, 0.4) * (rows[:, None] ** 2 + columns**2))
    return brush.spread(floats(np.maximum(grey, 0) * beam))


def expose(rng: Rng, picture: Floats, swing: float) -> Floats:
    """Other exposure, contrast and white balance; `swing` is about 1 for a large change."""
    picture = floats(cv2.pow(np.maximum(picture, 1e-3), float(np.exp(rng.normal(0, 0.16 * swing)))))
    if rng.random() < 0.5:  # a camera's tone curve has a toe and a shoulder
        picture += rng.normal(0, 0.035 * swing) * np.sin(np.minimum(picture, 1) * rng.uniform(5, 9))
    gain = np.exp(rng.normal(0, 0.3 * swing) + rng.normal(0, 0.05 * swing, 3))
    saturation = np.exp(rng.normal(0, 0.28 * swing))
    matrix = (np.eye(3) * saturation + (1 - saturation) / 3) * gain[:, None]
    return floats(cv2.transform(picture, np.c_[matrix, np.full(3, rng.normal(0, 0.045 * swing))]))


def burn_in(picture: Floats, text: str, corner: Floats, scale: float, white: bool) -> Floats:
    """`picture` with a camera's clock or caption on it."""
    canvas = np.zeros(picture.shape[:2], np.uint8)
    origin = (int(corner[0]), int(corner[1]))
    cv2.putText(canvas, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,), 1 + (scale > 0.45))
    return brush.mix(picture, np.full_like(picture, white), brush.from_bytes(canvas))


def blotch(rng: Rng, picture: Floats) -> Floats:
    """The patches of false colour that video compression leaves, smooth or in blocks."""
    cell, blocky = brush.log_uniform(rng, 3, 20), rng.random() < 0.6
    grid = rng.standard_normal((int(picture.shape[0] / cell) + 2, int(picture.shape[1] / cell) + 2, 3), np.float32)
    grid = (grid - 0.85 * grid.mean(axis=2, keepdims=True)) * brush.log_uniform(rng, 0.003, 0.016)
    how = cv2.INTER_NEAREST if blocky else cv2.INTER_CUBIC
    return floats(picture + cv2.resize(grid, picture.shape[1::-1], interpolation=how))


def smear(rng: Rng, picture: Floats) -> Floats:
    """Noise reduction and video compression wipe out fine texture in some parts, and sharpening raises it."""
    patches = np.clip(brush.noise(rng, picture.shape, brush.log_uniform(rng, 8, 50)) + rng.normal(), -0.5, 1)
    faint = np.clip(picture - brush.blur(picture, rng.uniform(0.8, 2.5)), -0.03, 0.03)
    return floats(picture - faint * brush.spread(floats(patches * rng.uniform(0.4, 1))))


def photograph(rng: Rng, picture: Floats, grain: float, quality: int) -> NDArray[np.uint8]:
    """8-bit RGB after sensor noise of deviation `grain` and a JPEG round trip."""
    speckle = rng.random(picture.shape[:2], dtype=np.float32) - 0.5
    noisy = brush.to_bytes(picture + brush.spread(speckle * (grain * 12**0.5)))
    _, data = cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR), dtype=np.uint8)
