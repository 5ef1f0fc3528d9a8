"""The taught classifier."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.backbones import Network, open_network
from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, Pixels, resize
from roundsman.frames.frame import fit
from roundsman.geometry import Box
from roundsman.inspections.classify.good_checks import GoodChecks
from roundsman.inspections.classify.head import Head, probabilities
from roundsman.inspections.classify.tiles import merge_tiles, tile_grid
from roundsman.inspections.classify.views import View
from roundsman.inspections.model import Model
from roundsman.inspections.modelfile import SPOT_FORMAT, Contents, Stored, stored_number, stored_size
from roundsman.limits import MAX_WORKING_SIDE
from roundsman.metrics.whitening import Floats
from roundsman.progress import in_parallel
from roundsman.result import Evidence, Finding, Result, Verdict, ZoneResult
from roundsman.vision.quality import coherence, unusable
from roundsman.vision.visibility import DetailLimit

FAR_LARGER = 1.75  # past this, shrinking changes the size of a texture by more than a camera's mounting would
FAR_SMALLER = 1 / 3
NOISE_COHERENCE = 0.2
CLEAR_LEAD = 0.4  # of the squared distance between two classes; the lead is 1 at a class's mean, and 0 at their border
HEAT_SIDE, DETAIL_SIDE = 128, 512
HOT = 0.5  # of the peak: the part of a tile that its box keeps
STRAY = 0.1  # of the main spot's weight: lighter spots are left outside the box
UNLIKE = "unlike anything that was taught"
NO_CLEAN_CLASS = "the model has no passing class, so it cannot tell clean steel from a defect; teach it a 'good' folder"


def far_larger(size: tuple[int, int], taught: tuple[int, int]) -> bool:
    """Compares long side with long and short with short."""
    return any(side > FAR_LARGER * limit for side, limit in zip(sorted(size), sorted(taught), strict=True))


def for_detail(pixels: Pixels, usual_size: tuple[int, int]) -> Pixels:
    """At the scale that sharpness and contrast are judged at."""
    return fit(pixels, min(max(usual_size), DETAIL_SIDE))


def fail_log_odds(log_odds: Floats, passing: NDArray[np.bool_]) -> Floats:
    """The likeliest failing class against the likeliest passing one."""
    failing = np.where(passing, -np.inf, log_odds).max(axis=-1)
    return np.asarray(failing - np.where(passing, log_odds, -np.inf).max(axis=-1))


def choose(head: Head, distances: Floats, passing: NDArray[np.bool_], threshold: float) -> tuple[int | None, Floats]:
    """The head's column for one picture, or None if it is unlike that class; and every column's probability.

    A foreign texture or an untaught defect mostly lies between the classes, and far from each. So a picture that is
    about as near to a failing class must be closer to the passing one, to pass.
    """
    log_odds = head.log_odds(distances)
    column = int(log_odds.argmax())
    if threshold and not passing[column] and fail_log_odds(log_odds, passing) <= threshold:
        column = int(np.where(passing, log_odds, -np.inf).argmax())
    limit = head.limits[column]
    if passing[column] and not passing.all():
        rival = int(np.where(passing, np.inf, distances).argmin())
        lead = distances[rival] - distances[column] + threshold / head.sharpness[0]
        limit *= np.interp(lead, (0, CLEAR_LEAD * head.separations[column, rival]), (head.unclear[column], 1))
    return (column if distances[column] <= limit else None), probabilities(log_odds)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Classifier(Model):
    kind = "classify"

    classes: tuple[str, ...]
    passing: tuple[bool, ...]
    backbone: str
    network: Network
    views: tuple[View, ...]
    heads: tuple[Head, ...]  # one for each view
    thresholds: tuple[float, ...]  # the log-odds of failing past which each view fails
    usual_size: tuple[int, int]
    size_range: tuple[tuple[int, int], tuple[int, int]]  # the smallest and the largest taught picture
    least_coherence: float  # among the taught pictures: a fine enough texture is not far from noise
    detail_limit: DetailLimit
    example: Pixels
    good_checks: GoodChecks = field(default_factory=GoodChecks)
    in_tiles: bool = False

    def tiled(self) -> Classifier:
        if self.layout.zones or self.layout.ignored:
            raise RoundsmanError("--tile needs a model taught without zones or ignored areas")
        return replace(self, in_tiles=True)

    def judge(self, frame: Frame, *, explain: bool = False) -> Result:
        smallest, largest = self.size_range
        if max(frame.size) < FAR_SMALLER * max(smallest):
            return Result.unknown(f"at {_sized(frame.size)} the picture is far smaller than those taught")
        if self.in_tiles and (frame.width > self.usual_size[0] or frame.height > self.usual_size[1]):
            return self.result_of_tiles(self.inspect_tiles(frame))
        if far_larger(frame.size, largest):
            return Result.unknown(
                f"at {_sized(frame.size)} the picture is far larger than those taught ({_sized(largest)}); "
                "if it is at the same scale, use --tile"
            )
        if cause := self._unusable(frame.pixels):
            return Result.unknown(cause)

        seen = [self._look(frame.pixels, number, explain) for number in range(len(self.views))]
        verdict = Verdict.of_whole(zone.verdict for _, zone, _ in seen)
        zones = tuple(zone for _, zone, _ in seen) if self.layout.zones else ()
        if verdict is Verdict.UNKNOWN:
            strange = ", ".join(f"'{zone.name}'" for zone in zones if zone.verdict is Verdict.UNKNOWN)
            reason = f"zone {strange} is {UNLIKE}" if zones else f"the picture is {UNLIKE}"
            spots = (
                replace(each, box=_hot_part(each.box, heat))
                for each, _, heat in seen
                if each.reason and heat is not None
            )
            return Result.unknown(reason, zones=zones, findings=tuple(spots))
        if verdict is Verdict.PASS and (doubt := self._doubt(frame.pixels)):
            return Result.unknown(doubt)
        deciding = sorted((each for each in seen if each[1].verdict is verdict), key=lambda each: -(each[0].score or 0))
        findings = tuple(finding for finding, _, _ in deciding) if verdict is Verdict.FAIL else ()
        main = deciding[0][0] if findings else deciding[-1][0]  # a part passes as surely as its least sure zone
        heats = [(finding.box, heat) for finding, _, heat in deciding if heat is not None]
        evidence = Evidence(heat=_pasted(heats, frame.size, HEAT_SIDE)) if heats else None
        return Result(verdict, label=main.label, score=main.score, findings=findings, zones=zones, evidence=evidence)

    def features(self, pixels: Pixels) -> Floats:
        """The pooled features of every view, side by side."""
        return np.concatenate([self.network.run(view.cut(pixels))[0][0] for view in self.views])

    def _decide(
        self, pixels: Pixels, number: int, explain: bool, of_a_tile: bool
    ) -> tuple[int | None, Floats, Floats | None]:
        """For one view: the head's column or None, every column's chance, and where a failing class shows.

        A picture of a passing class that does not look good has no column, and a map of where it is odd.
        """
        head, passing = self.heads[number], self._passing[number]
        shown = self.views[number].cut(pixels)
        pooled, *maps = outputs = self.network.run(shown)
        column, chances = choose(head, head.distances(pooled)[0], passing, self.thresholds[number])
        if column is not None and passing[column]:
            odd = self.good_checks.objection(pixels, number, shown, outputs, of_a_tile=of_a_tile)
            return (column, chances, None) if odd is None else (None, chances, resize(odd, HEAT_SIDE, HEAT_SIDE))
        if not explain or column is None:
            return column, chances, None
        others = passing if passing.any() else np.arange(len(passing)) != column
        return column, chances, _heat(maps, head.direction(column, others))

    def _look(
        self, pixels: Pixels, number: int, explain: bool, of_a_tile: bool = False
    ) -> tuple[Finding, ZoneResult, Floats | None]:
        view, head, passing = self.views[number], self.heads[number], self._passing[number]
        column, chances, heat = self._decide(pixels, number, explain, of_a_tile)
        box, name = view.box(pixels.shape[1], pixels.shape[0]), view.name or ""
        if column is None:
            return _strange(box, UNLIKE), ZoneResult(name, Verdict.UNKNOWN), heat
        label = self.classes[head.classes[column]]
        verdict = Verdict.PASS if passing[column] else Verdict.FAIL
        threshold = float(1 / (1 + np.exp(-self.thresholds[number])))
        zone = ZoneResult(name, verdict, float(chances[~passing].sum()), threshold, label)
        return Finding(label, float(chances[column]), box, view.name), zone, heat

    def _doubt(self, pixels: Pixels) -> str | None:
        limit = self.detail_limit
        return limit.doubt(pixels if limit.reduce_from else for_detail(pixels, self.usual_size))

    def _unusable(self, pixels: Pixels) -> str | None:
        noise = coherence(pixels) < min(NOISE_COHERENCE, self.least_coherence - NOISE_COHERENCE)
        return unusable(pixels) or ("the picture is only noise" if noise else None)

    @cached_property
    def _passing(self) -> list[NDArray[np.bool_]]:
        return [np.array(self.passing)[head.classes] for head in self.heads]

    def inspect_tiles(self, frame: Frame) -> list[list[Finding | None]]:
        """Rows of tiles: None for a clean one, and otherwise what it shows."""

        def look(box: Box) -> Finding | None:
            tile = frame.pixels[box.slices]
            if cause := self._unusable(tile):
                return _strange(box, cause)
            finding, zone, heat = self._look(tile, 0, explain=any(self.passing), of_a_tile=True)
            if zone.verdict is Verdict.PASS:
                return None
            return replace(finding, box=box if heat is None else _hot_part(box, heat))

        def unless_misted(boxes: list[Box], row: list[Finding | None]) -> list[Finding | None]:
            """A plain tile may have little detail by chance, but not all of a row."""
            clean = [box for box, tile in zip(boxes, row, strict=True) if tile is None]
            doubts = list(takewhile(bool, (self._doubt(frame.pixels[box.slices]) for box in clean)))
            if len(doubts) < len(clean):
                return row
            return [tile or _strange(box, str(doubts[0])) for box, tile in zip(boxes, row, strict=True)]

        grid = tile_grid(frame.size, self.usual_size)
        tiles = in_parallel(look, (box for row in grid for box in row))
        return [unless_misted(row, [next(tiles) for _ in row]) for row in grid]

    def result_of_tiles(self, rows: list[list[Finding | None]]) -> Result:
        findings = tuple(merge_tiles([tile for row in rows for tile in row], len(rows[0])))
        if not any(self.passing):
            return Result.unknown(NO_CLEAN_CLASS, findings=findings)
        if not findings:
            return Result(Verdict.PASS, label=self.classes[self.passing.index(True)])
        main = findings[0]
        if main.label is None:
            return Result.unknown(f"parts of the picture cannot be judged: {main.reason}", findings=findings)
        return Result(Verdict.FAIL, label=main.label, score=main.score, findings=findings)

    def self_check(self) -> NDArray[Any]:
        pooled = self.network.run(self.example)[0]
        return np.concatenate([np.sqrt(head.distances(pooled)[0]) for head in self.heads])

    def contents(self) -> Contents:
        settings = {
            "classes": self.classes,
            "passing": self.passing,
            "backbone": self.backbone,
            "view_sizes": [view.size for view in self.views],
            "thresholds": self.thresholds,
            "usual_size": self.usual_size,
            "size_range": self.size_range,
            "least_coherence": self.least_coherence,
            **self.detail_limit.to_settings(),
        }
        arrays: dict[str, NDArray[Any]] = {"example": self.example, **self.good_checks.to_arrays()}
        for number, head in enumerate(self.heads):
            arrays |= head.to_arrays(f"head{number}")
        return Contents(
            settings,
            arrays,
            {"backbone": self.network.graph, **self.good_checks.graphs},
            SPOT_FORMAT if any(self.passing) else 1,
        )

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        settings, arrays, layout = stored.contents.settings, stored.contents.arrays, stored.layout
        sized_zones = zip(layout.zones or (None,), settings["view_sizes"], strict=True)
        views = tuple(View(layout, zone, stored_size(size, MAX_WORKING_SIDE**2)) for zone, size in sized_zones)
        size, (smallest, largest) = stored_size(settings["usual_size"]), settings["size_range"]
        heads = tuple(
            Head.from_arrays(arrays, f"head{number}", len(settings["classes"])) for number in range(len(views))
        )
        if len(settings["thresholds"]) != len(views) or len(settings["classes"]) != len(settings["passing"]):
            raise ValueError("its lists are of different lengths")
        return cls(
            layout=layout,
            teaching=stored.teaching,
            classes=tuple(map(str, settings["classes"])),
            passing=tuple(map(bool, settings["passing"])),
            backbone=settings["backbone"],
            network=open_network(stored.contents.graphs["backbone"]),
            views=views,
            heads=heads,
            thresholds=tuple(stored_number(each, 0) for each in settings["thresholds"]),
            usual_size=size,
            size_range=(stored_size(smallest), stored_size(largest)),
            least_coherence=stored_number(settings["least_coherence"]),
            detail_limit=DetailLimit.restore(settings, layout, size),
            good_checks=GoodChecks.restore(arrays, stored.contents.graphs, layout, size),
            example=arrays["example"],
        )


def _sized(size: tuple[int, int]) -> str:
    return f"{size[0]} x {size[1]}"


def _strange(box: Box, reason: str) -> Finding:
    return Finding(None, None, box, verdict=Verdict.UNKNOWN, reason=reason)


def _heat(maps: list[Floats], direction: Floats) -> Floats:
    """Each place's share in the decision. A mean and a deviation are both sums over places, so it splits exactly."""
    heat = np.zeros((HEAT_SIDE, HEAT_SIDE), np.float32)
    for (features,) in maps:
        for_mean, for_deviation, direction = np.split(direction, [features.shape[2], 2 * features.shape[2]])
        offsets = features - features.mean(axis=(0, 1))
        shares = offsets @ for_mean + offsets**2 @ (for_deviation / (offsets.std(axis=(0, 1)) + 1e-6))
        heat += resize(resize(shares, *maps[-1].shape[2:0:-1]), HEAT_SIDE, HEAT_SIDE)
    heat -= np.median(heat)
    return np.asarray(np.clip(heat / (heat.max() + 1e-9), 0, 1))


def _hot_part(box: Box, heat: Floats) -> Box:
    _, spots = cv2.connectedComponents((heat >= HOT * heat.max()).view(np.uint8))
    weights = np.bincount(spots.ravel(), (heat**2 * (spots > 0)).ravel())
    corners = np.argwhere((weights >= STRAY * weights.max())[spots])[:, ::-1]
    return Box.around(np.vstack([corners, corners + 1]) / HEAT_SIDE * (box.width, box.height) + (box.x0, box.y0))


def _pasted(heats: list[tuple[Box, Floats]], size: tuple[int, int], side: int) -> Floats:
    """The views' heat maps, each in its place in one map of the frame."""
    whole = np.zeros((side, side), np.float32)
    for box, heat in heats:
        place = Box.around(np.reshape(box, (2, 2)) / size * side)
        np.maximum(whole[place.slices], resize(heat, place.width, place.height), out=whole[place.slices])
    return whole
