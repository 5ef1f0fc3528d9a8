"""A point whose frames are consecutive blocks of a strip. Each is tiled together with the end of the one before."""

import math
import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, Pixels
from roundsman.geometry import Box
from roundsman.inspections.classify.model import NO_CLEAN_CLASS, Classifier
from roundsman.inspections.classify.tiles import OVERLAP, tile_grid
from roundsman.result import Finding, Result
from roundsman.site.judges.judge import Judged, Models, Occasion
from roundsman.site.judges.taught import TaughtJudge
from roundsman.site.pool import shared_out
from roundsman.site.settings import Point
from roundsman.site.strip.blocks import Block
from roundsman.site.strip.coil import CoilChange
from roundsman.site.strip.mapper import Mapper
from roundsman.site.strip.seams import shifted

LEAST_OF_TILE = 0.5  # a narrower or shorter piece would be stretched until its texture was not the taught one


class StripJudge(TaughtJudge):
    def __init__(self, point: Point, models: Models, state: Any = None) -> None:
        assert point.strip is not None
        for _, model in models.values():
            if not isinstance(model, Classifier):
                raise RoundsmanError(f"`strip` needs a classify model; this one is {model.kind}")
            if model.layout.zones or model.layout.ignored:
                raise RoundsmanError("`strip` needs a model taught without zones or ignored areas")
            if not any(model.passing):
                raise RoundsmanError(NO_CLEAN_CLASS)
        super().__init__(point, models)
        self._strip, self._mapper = point.strip, Mapper(point.strip, state and state.get("strip"))
        self._tail: Pixels | None = None
        self._arrived: Occasion | None = None
        self._inspected = False

    def judge(self, frame: Frame, occasion: Occasion) -> Judged:
        if self._arrive(occasion).misnamed:
            unknown = Result.unknown(f'its name does not fit "{self._strip.names}", so it has no place on a coil')
            return Judged(unknown)
        if (chosen := self._chosen(occasion.part_type)) is None:
            return self.pass_over(occasion, frame, self._untaught(occasion.part_type))
        version, model = chosen[0], chosen[1].model
        assert isinstance(model, Classifier)
        self._inspected = False
        result = model.through(partial(self._inspect, model), frame)
        if not self._inspected:
            return self.pass_over(occasion, frame, str(result.reason))
        return Judged(result, version, serial=self._mapper.serial)

    def pass_over(self, occasion: Occasion, frame: Frame | None, reason: str) -> Judged:
        if self._arrive(occasion).misnamed:
            return Judged(Result.unknown(reason))
        self._mapper.skip(frame.height if frame else None, reason)
        return Judged(Result.unknown(reason), serial=self._mapper.serial)

    def interrupt(self) -> None:
        self._mapper.interrupt()

    def take_coil_changes(self) -> tuple[CoilChange, ...]:
        return self._mapper.take_changes()

    def explain(self, frame: Frame, occasion: Occasion) -> None:
        return None

    @property
    def state(self) -> Any:
        return {"strip": self._mapper.state}

    def _arrive(self, occasion: Occasion) -> Block:
        shot, block = occasion.shot, Block.of(occasion.shot, self._strip)
        if occasion is not self._arrived and not block.misnamed:
            self._arrived = occasion
            waited, wall = shot.receipt is not None, shot.arrived_at or None
            self._mapper.arrive(block, occasion.serial, occasion.part_type, shot.time, waited=waited, wall=wall)
        return block

    def _inspect(self, model: Classifier, frame: Frame) -> Result:
        started, mapper = time.perf_counter(), self._mapper
        left, right = (round(share * frame.width) for share in self._strip.across)
        pixels, (tile_width, tile_height) = frame.pixels[:, left:right], model.usual_size
        in_turn = mapper.late_at is None and not mapper.is_repeat
        if in_turn and mapper.joins_on and self._tail is not None and self._tail.shape[1:] == pixels.shape[1:]:
            before = self._tail[-max(math.ceil(OVERLAP * tile_height), tile_height - frame.height) :]
            pixels = np.concatenate([before, pixels])
        height, width = pixels.shape[:2]
        if width < LEAST_OF_TILE * tile_width or height < LEAST_OF_TILE * tile_height:
            return Result.unknown(f"the block is far smaller than the taught {tile_width} x {tile_height}")

        def look(band: Box) -> list[Finding | None]:
            [tiles] = model.inspect_tiles(Frame(pixels[band.y0 : band.y1]))
            return [tile and shifted(tile, 0, band.y0 + frame.height - height) for tile in tiles]

        rows = shared_out(look, [row[0] for row in tile_grid((width, height), model.usual_size)])
        if in_turn:
            self._tail = pixels[-tile_height:].copy()
        mapper.add(rows, (width, frame.height), time.perf_counter() - started + frame.decode_ms / 1000)
        self._inspected = True
        # What lies wholly in the end of the block before was that block's to tell of.
        whole = Box(0, 0, *frame.size)
        placed = [[tile and shifted(tile, left, 0) for tile in row] for row in rows]
        own = [[replace(t, box=t.box.within(whole)) if t and t.box.y1 > 0 else None for t in row] for row in placed]
        return model.result_of_tiles(own)
