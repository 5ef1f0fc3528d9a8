"""Boxes in pixels, and zones in fractions of the picture. Points are x, y."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from roundsman.errors import RoundsmanError
from roundsman.limits import MAX_ZONES

Point = tuple[float, float]


class Box(NamedTuple):
    """Pixels of the upright picture; x1 and y1 lie just outside."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def around(cls, points: NDArray[Any]) -> Box:
        """The smallest box that holds an N x 2 array of points."""
        (x0, y0), (x1, y1) = np.floor(points.min(axis=0) + 1e-6), np.ceil(points.max(axis=0) - 1e-6)
        return cls(int(x0), int(y0), int(x1), int(y1))

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    @property
    def area(self) -> int:
        return max(self.width, 0) * max(self.height, 0)

    @property
    def slices(self) -> tuple[slice, slice]:
        """For cutting the box out of an array: `pixels[box.slices]`."""
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def within(self, other: Box) -> Box:
        """The part of this box that lies in `other`; its area is 0 when there is none."""
        return Box(max(self.x0, other.x0), max(self.y0, other.y0), min(self.x1, other.x1), min(self.y1, other.y1))

    def iou(self, other: Box) -> float:
        return float(overlaps(np.array([self], np.float32), np.array([other], np.float32))[0, 0])


@dataclass(frozen=True, eq=False)
class Boxes:
    """Many boxes, each with a class and a score; labelled ones score 1."""

    xyxy: NDArray[np.float32]
    classes: NDArray[np.intp]
    scores: NDArray[np.float32]

    @classmethod
    def labelled(cls, xyxy: ArrayLike, classes: ArrayLike) -> Boxes:
        corners = np.array(xyxy, np.float32).reshape(-1, 4)
        return cls(corners, np.array(classes, np.intp), np.ones(len(corners), np.float32))

    @classmethod
    def joined(cls, parts: Sequence[Boxes]) -> Boxes:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("xyxy", "classes", "scores")))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, which: Any) -> Boxes:
        return Boxes(self.xyxy[which], self.classes[which], self.scores[which])

    @property
    def sizes(self) -> NDArray[np.float32]:
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    @property
    def centres(self) -> NDArray[np.float32]:
        return np.asarray((self.xyxy[:, 2:] + self.xyxy[:, :2]) / 2, np.float32)

    def moved(self, scale: ArrayLike = (1, 1), shift: ArrayLike = (0, 0)) -> Boxes:
        """Scaled and then shifted. A negative scale mirrors."""
        corners = np.sort(self.xyxy.reshape(-1, 2, 2) * np.asarray(scale) + np.asarray(shift), axis=1)
        return Boxes(corners.reshape(-1, 4).astype(np.float32), self.classes, self.scores)

    def clipped(self, width: float, height: float) -> tuple[Boxes, NDArray[np.float32]]:
        """The boxes cut to a picture, and the share of each that was inside it."""
        inside = Boxes(np.clip(self.xyxy, 0, np.array([width, height] * 2, "f4")), self.classes, self.scores)
        return inside, inside.sizes.prod(axis=1) / np.maximum(self.sizes.prod(axis=1), 1e-12)


def overlaps(these: NDArray[np.float32], those: NDArray[np.float32]) -> NDArray[np.float32]:
    """The IoU of each of N boxes with each of M."""
    sides = np.minimum(these[:, None, 2:], those[:, 2:]) - np.maximum(these[:, None, :2], those[:, :2])
    shared = np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)
    areas = [(boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]) for boxes in (these, those)]
    return np.asarray(shared / np.maximum(areas[0][:, None] + areas[1] - shared, 1e-12))


@dataclass(frozen=True)
class Zone:
    """A named polygon, in fractions of the picture's width and height."""

    name: str
    points: tuple[Point, ...]

    @classmethod
    def from_numbers(cls, name: str, numbers: Sequence[float]) -> Zone:
        """Four numbers are a rectangle's opposite corners; six or more are a polygon's."""
        what = f"zone '{name}'" if name else "an ignored area"
        if len(numbers) < 4 or len(numbers) % 2:
            raise RoundsmanError(f"{what} needs X0,Y0,X1,Y1, or X,Y for each corner; got {len(numbers)} numbers")
        for number in numbers:
            if not 0 <= number <= 1:
                raise RoundsmanError(
                    f"{what} lies outside the picture: give fractions from 0 to 1, not pixels; got {number:g}"
                )
        points = [(float(x), float(y)) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]
        if len(points) == 2:
            (x0, y0), (x1, y1) = points
            points = [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
        if cv2.contourArea(np.array(points, np.float32)) < 1e-7:
            raise RoundsmanError(f"{what} has no area: check that its corners differ and go round in order")
        return cls(name, tuple(points))

    def outline(self, width: int, height: int) -> NDArray[np.float64]:
        return np.asarray(np.multiply(self.points, (width, height)))

    def box(self, width: int, height: int) -> Box:
        return Box.around(self.outline(width, height))

    def mask(self, width: int, height: int) -> NDArray[np.bool_]:
        """The pixels that the zone covers or touches; never none."""
        corners = self.outline(width, height) - 0.5
        corners += 0.01 * np.sign(corners.mean(axis=0) - corners)  # an edge between two pixels takes the inner one
        canvas = np.zeros((height, width), np.uint8)
        cv2.fillPoly(canvas, [np.rint(corners).astype(np.int32)], 1)
        return canvas.view(np.bool_)


@dataclass(frozen=True)
class Layout:
    """Where a model looks: inside its zones, or everywhere if it has none, and never in an ignored area."""

    zones: tuple[Zone, ...] = ()
    ignored: tuple[Zone, ...] = ()

    @classmethod
    def from_numbers(
        cls, zones: Mapping[str, Sequence[float]] | None = None, ignore: Iterable[Sequence[float]] | None = None
    ) -> Layout:
        if any(not name.strip() for name in zones or {}):
            raise RoundsmanError("a zone needs a name")
        layout = cls(
            tuple(Zone.from_numbers(name, numbers) for name, numbers in (zones or {}).items()),
            tuple(Zone.from_numbers("", numbers) for numbers in ignore or ()),
        )
        if len(layout.zones) + len(layout.ignored) > MAX_ZONES:
            raise RoundsmanError(f"a model takes at most {MAX_ZONES} zones and ignored areas")
        for name, mask in layout.masks(512, 512).items():
            if not mask.any():
                raise RoundsmanError(f"the ignored areas cover all of {f'zone {name!r}' if name else 'the picture'}")
        return layout

    def to_numbers(self) -> dict[str, Any]:
        """The arguments of `from_numbers`, fit for JSON."""
        return {
            "zones": {zone.name: [n for point in zone.points for n in point] for zone in self.zones},
            "ignore": [[n for point in zone.points for n in point] for zone in self.ignored],
        }

    def zone_at(self, x: float, y: float) -> tuple[bool, str | None]:
        """Whether a point, in fractions, is inspected; and the first zone that holds it."""

        def holding(zones: tuple[Zone, ...]) -> list[str]:
            return [z.name for z in zones if cv2.pointPolygonTest(np.array(z.points, np.float32), (x, y), False) >= 0]

        names = holding(self.zones)
        return not holding(self.ignored) and bool(names or not self.zones), names[0] if names else None

    def ignored_mask(self, width: int, height: int) -> NDArray[np.bool_]:
        mask = np.zeros((height, width), np.bool_)
        for zone in self.ignored:
            mask |= zone.mask(width, height)
        return mask

    def masks(self, width: int, height: int) -> dict[str | None, NDArray[np.bool_]]:
        """Each zone's pixels, less the ignored ones. With no zones, the whole picture under the name None."""
        watched = ~self.ignored_mask(width, height)
        return {zone.name: zone.mask(width, height) & watched for zone in self.zones} or {None: watched}

    def mask(self, width: int, height: int) -> NDArray[np.bool_]:
        """Every pixel that is inspected."""
        return np.asarray(np.any(list(self.masks(width, height).values()), axis=0))
