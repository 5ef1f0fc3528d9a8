"""How much of the taught detail a picture still shows, zone by zone.

Fog and blur take a fault away and add nothing strange, so without this they would pass. `DetailLimit` is for pictures
whose content changes, and `Visibility` for a fixed view, where each tile can be set against the same tile when taught.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, to_grey
from roundsman.geometry import Layout, Zone
from roundsman.vision.detail import GRID, Detail, Floats, Mask, reduced, tile_means

FOGGED = "the picture has far less contrast than the taught ones: there is fog or glare, or the lens is misted"
BLURRED = "the picture is far less sharp than the taught ones: the lens is dirty, misted or out of focus"

# Of the usual detail: where the parts change, and in a fixed view. Light and compression leave more.
LEAST_SHARE, LEAST_KEPT = 0.55, 0.6
MARGIN = 0.75  # of the least detail that was taught, for parts that vary by more than that
SHARPNESS_SHARE, SHARPNESS_MARGIN = 0.65, 0.75  # likewise for sharpness, which depends far less on the part
NOISE_STEP, POOLED_NOISE_STEP = 8.0, 3.0  # grey levels: a limit under these would judge the camera's noise
SHARPEST_NOISE = 12.0  # grey levels: the steepest steps that a usual sensor's noise gives
SOFTER = 0.75  # blur takes this much more of the fine detail than of the coarse; fog takes both alike
EVEN = 0.35  # in a surface with detail all over, the weaker tiles have this share of what the stronger ones have
BLACK_LEVEL = 8.0  # added to a tile's brightness, as a camera's black is seldom 0
FEWEST_TILES, LEAST_KNOWN = 4, 0.15  # that must have had detail: as a count, and as a share of a zone
LEAST_TEXTURE = 0.012  # deviation of log brightness; less may be the noise of a single teaching frame
GONE = 0.15  # of a texture; dim light and noise reduction leave well over this
STILL_SHOWS = 0.5  # a correlation. A texture that is fainter and also unlike itself has changed, and is not veiled
MASK_SIDE = 512

# What `DetailLimit` bounds, each with the least limit that is worth having, in grey levels. Tiles are ranked by their
# own detail, so it does not matter where in the picture they lie: the strongest few may be all that a small part
# covers, and the weaker half shows a mist over part of a surface.
MEASURES = {
    "coarse_strongest": POOLED_NOISE_STEP,
    "coarse_quarter": POOLED_NOISE_STEP,
    "coarse_weaker_half": NOISE_STEP,
    "fine_strongest": NOISE_STEP,
    "fine_quarter": NOISE_STEP,
    "grain": NOISE_STEP,
    "sharpness": np.inf,  # no step, but a ratio of two, with a limit of its own
}
Bounds = Mapping[str, float]


@dataclass(frozen=True, eq=False)
class DetailLimit:
    """The least detail that a picture must show to pass, wherever its parts lie and whatever its shape.

    Give `learn` and `doubts` pictures at one scale, best the one that the model sees them at::

        limit = DetailLimit.learn(good_pictures, layout)
        limit.doubts(picture)  # {} if all is visible, or {"lid": FOGGED}; the key is None if there are no zones
    """

    layout: Layout = field(default_factory=Layout)
    bounds: Mapping[str | None, Bounds] = field(default_factory=dict)  # by zone, and under None for the whole picture
    reduce_from: tuple[int, int] | None = None  # pictures are first `reduced`, as if they were of this size
    most_level: float = 255.0  # a picture that is brighter than this needs no more detail for it

    @classmethod
    def learn(cls, good: Iterable[Pixels], layout: Layout | None = None) -> DetailLimit:
        blank = cls(layout or Layout())
        details = [{name: blank._detail(grey, name) for name in blank._areas} for grey in map(to_grey, good)]
        bounds = {name: bounds_of([each[name] for each in details]) for name in blank._areas} if details else {}
        return cls(blank.layout, bounds)

    def doubts(self, pixels: Pixels) -> dict[str | None, str]:
        """Why each zone that cannot pass cannot. The whole picture answers for a zone that is too plain to tell."""
        if not self.bounds:
            return {}
        grey = reduced(pixels, self.reduce_from) if self.reduce_from else to_grey(pixels)
        names: list[str | None] = [zone.name for zone in self.layout.zones] or [None]
        judged_by = {name: name if self.bounds.get(name) else None for name in names}
        reasons = {
            area: shortfall(self._detail(grey, area), self.bounds.get(area, {}), self.most_level)
            for area in set(judged_by.values())
        }
        return {name: reason for name, area in judged_by.items() if (reason := reasons[area])}

    def doubt(self, pixels: Pixels) -> str | None:
        """The first of `doubts`."""
        return next(iter(self.doubts(pixels).values()), None)

    def to_settings(self) -> dict[str, Any]:
        """To be merged into a model's settings."""
        bounds = {name or "": dict(each) for name, each in self.bounds.items()}
        return {"detail_limit": {"bounds": bounds, "reduce_from": self.reduce_from, "most_level": self.most_level}}

    @classmethod
    def restore(cls, settings: Mapping[str, Any], layout: Layout, taught_size: tuple[int, int]) -> DetailLimit:
        """From a model's settings. Raises ValueError, KeyError or TypeError if they are damaged.

        Version 0.1 kept a `blur_limit`: a grain and the brightness that it was for, at `taught_size`.
        """
        if (stored := settings.get("detail_limit")) is None:
            grain, level = (_checked(each) for each in settings.get("blur_limit", (0, 0)))
            if grain < NOISE_STEP:
                return cls(layout)
            return cls(layout, {None: {"grain": grain / max(level, 1)}}, taught_size, level)
        bounds = {name or None: checked_bounds(each) for name, each in dict(stored["bounds"]).items()}
        reduce_from = None if stored["reduce_from"] is None else taught_size
        return cls(layout, bounds, reduce_from, _checked(stored["most_level"]))

    @cached_property
    def _areas(self) -> dict[str | None, tuple[Zone | None, Mask]]:
        """The whole picture and each zone, with those tiles of its box that are inspected."""
        masks = self.layout.masks(MASK_SIDE, MASK_SIDE)
        areas: dict[str | None, tuple[Zone | None, Mask]] = {
            None: (None, _tiles(~self.layout.ignored_mask(MASK_SIDE, MASK_SIDE)))
        }
        for zone in self.layout.zones:
            areas[zone.name] = zone, _tiles(masks[zone.name][zone.box(MASK_SIDE, MASK_SIDE).slices])
        return areas

    def _detail(self, grey: Pixels, name: str | None) -> Detail:
        zone, tiles = self._areas[name]
        return Detail.of(grey[zone.box(*grey.shape[::-1]).slices] if zone else grey).within(tiles)


@dataclass(frozen=True, eq=False)
class Visibility:
    """The shares of a fixed view's detail that are left, tile by tile; NaN where there was too little to miss."""

    contrast: Floats
    sharpness: Floats  # across and down

    @classmethod
    def between(cls, taught: Detail, seen: Detail) -> Visibility:
        """Of two pictures that are aligned to within a fraction of a tile."""
        light = (seen.level + BLACK_LEVEL) / (taught.level + BLACK_LEVEL)
        contrast = seen.coarse / light / _if_above(taught.coarse, POOLED_NOISE_STEP)
        # Fog takes as much of the fine steps as of the coarse ones, and what is new in a tile adds to both.
        sharpness = seen.fine / light / _if_above(taught.fine, NOISE_STEP) / np.clip(contrast, GONE, 1)
        return cls(contrast.astype(np.float32), sharpness.astype(np.float32))

    def can_tell(self, tiles: Mask | None = None) -> bool:
        """Whether these tiles, or all, had enough detail for its loss to show."""
        return _median(self.contrast, tiles) is not None

    def doubt(self, tiles: Mask | None = None) -> str | None:
        """FOGGED or BLURRED, if most of these tiles, or of all, have lost their detail."""
        shares = (_median(each, tiles) for each in (self.contrast, *self.sharpness))
        contrast, *sharpness = (1.0 if share is None else share for share in shares)
        return BLURRED if min(sharpness) < LEAST_KEPT else FOGGED if contrast < LEAST_KEPT else None


@dataclass(frozen=True, eq=False)
class Texture:
    """How much of a fixed view's own texture shows around each pixel, for a loss too local for `Visibility`.

    It is the regression of the one picture on the other, so nothing new counts, be it noise or the edge of a wisp.
    """

    kept: Floats  # a share; NaN where there was none
    correlation: Floats

    @classmethod
    def between(cls, taught: Floats, seen: Floats) -> Texture:
        """Of two planes of log brightness that are aligned to within a pixel."""
        before, now = (plane - cv2.blur(plane, (5, 5)) for plane in (taught, seen))
        had, shared, has = (cv2.blur(each, (15, 15)) for each in (before * before, before * now, now * now))
        had = np.where(had > LEAST_TEXTURE**2, had, np.nan)
        return cls(np.asarray(shared / had, np.float32), np.asarray(shared / np.sqrt(had * np.abs(has) + 1e-12)))

    def veiled(self, watched: Mask) -> Mask:
        """Where it is gone, or shows far fainter than on the rest: behind steam, a drop on the lens or a sheet."""
        usual = min(1.0, _median(self.kept, watched) or 1.0)
        return np.asarray((self.kept < GONE) | ((self.kept < LEAST_KEPT * usual) & (self.correlation > STILL_SHOWS)))


def _if_above(steps: Floats, noise: float) -> Floats:
    """NaN for steps so low that the least share of them would be noise."""
    return np.where(LEAST_KEPT * steps >= noise, steps, np.float32(np.nan))


def _median(shares: Floats, tiles: Mask | None) -> float | None:
    """None if so few of the tiles are known that they may all be of one thing, which somebody can take away."""
    chosen = shares.ravel() if tiles is None else shares[tiles]
    known = chosen[np.isfinite(chosen)]
    return (
        float(np.sort(known)[len(known) // 2]) if len(known) >= max(FEWEST_TILES, LEAST_KNOWN * len(chosen)) else None
    )


def bounds_of(details: Iterable[Detail]) -> dict[str, float]:
    """Limits on those of MEASURES that these pictures have enough of to miss."""
    details = list(details)
    values = np.array([list(_measures(each).values()) for each in details])
    logs = np.log(values + 1e-6)
    # A lower prediction limit at about 1 in 1,000: the factor follows Student's t, so it is wider for few pictures.
    predicted = np.exp(logs.mean(axis=0) - (3 + 18 / len(details)) * logs.std(axis=0))
    limits = np.min([LEAST_SHARE * np.median(values, axis=0), MARGIN * values.min(axis=0), predicted], axis=0)
    level = np.median([each.level.mean() for each in details])
    usual = dict(zip(MEASURES, np.median(values, axis=0).tolist(), strict=True))
    bounds = {
        name: round(limit, 4)
        for (name, least), limit in zip(MEASURES.items(), limits.tolist(), strict=True)
        if limit * level >= least
    }
    if usual["coarse_weaker_half"] < EVEN * usual["coarse_quarter"]:  # these would judge the backdrop of a part
        bounds = {name: each for name, each in bounds.items() if name not in ("coarse_weaker_half", "grain")}
    if usual["fine_quarter"] * level >= SHARPEST_NOISE:  # noise is as sharp as can be, so it takes edges
        softest, soft, middle = np.quantile(values[:, -1], (0, 0.05, 0.5)).tolist()
        sharpness = min(SHARPNESS_SHARE * middle, SHARPNESS_MARGIN * soft, softest)
        bounds["sharpness"] = round(sharpness, 4)
    return bounds


def shortfall(detail: Detail, bounds: Bounds, most_level: float = 255.0) -> str | None:
    """FOGGED or BLURRED, if there is less detail than the bounds ask for."""
    measures = _measures(detail, most_level)
    shares = {name: measures[name] / least for name, least in bounds.items() if least}
    coarse = min((share for name, share in shares.items() if name.startswith("coarse")), default=np.inf)
    fine = min((share for name, share in shares.items() if not name.startswith("coarse")), default=np.inf)
    if min(coarse, fine) >= 1:
        return None
    return BLURRED if fine < SOFTER * coarse else FOGGED


def checked_bounds(stored: Any) -> dict[str, float]:
    if unknown := set(stored) - set(MEASURES):
        raise ValueError(f"{min(unknown)} is no measure of detail")
    return {name: _checked(least) for name, least in dict(stored).items()}


def _checked(number: float) -> float:
    if not 0 <= number <= 255:
        raise ValueError(f"{number} is not from 0 to 255")
    return float(number)


def _measures(detail: Detail, most_level: float = 255.0) -> dict[str, float]:
    """MEASURES, with each step as a share of the brightness. Fine ones are the worse of across and down."""
    coarse, fine = np.sort(detail.coarse.ravel()), np.sort(detail.fine.reshape(2, -1))
    few, quarter, half = (max(1, len(coarse) // part) for part in (16, 4, 2))
    steps = (
        *(coarse[-few:].mean(), coarse[-quarter:].mean(), coarse[:half].mean()),
        *(fine[:, -few:].mean(axis=1).min(), fine[:, -quarter:].mean(axis=1).min(), detail.grain),
    )
    level = max(1.0, min(float(detail.level.mean()), most_level))
    return dict(zip(MEASURES, [*(float(step) / level for step in steps), detail.sharpness], strict=True))


def _tiles(mask: NDArray[np.bool_]) -> Mask:
    """The tiles that lie wholly in a mask, or as nearly as any does."""
    inside = tile_means(mask, GRID) if mask.size else np.ones(GRID[::-1], np.float32)
    return np.asarray(inside >= 0.9 * inside.max())
