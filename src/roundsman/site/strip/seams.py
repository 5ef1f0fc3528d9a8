"""Joining rows of tiles, as they come, into defects that are each given once, whatever seams they cross."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from roundsman.geometry import Box
from roundsman.inspections.classify.tiles import merge_tiles
from roundsman.result import Finding

Tiles = dict[tuple[int, int], Finding]  # those that are not clean, by row and column

# So much of a named thing within a stronger one makes it that one's rim, unless that is a scratch that runs on past it.
RIM_SHARE, COMPACT_ROWS = 1 / 3, 5
MOST_ROWS, KEPT_ROWS = 24, 4  # a scratch may run for a kilometre, so one that is still open is folded into its end


class Seams:
    """Holds the tiles that are joined to the latest row. Boxes are in pixels across, and lines from the coil's head."""

    def __init__(self, state: Any = None) -> None:
        self._rows: int = state["rows"] if state else 0
        self._columns: int = state["columns"] if state else 0
        self._tiles: Tiles = {
            (row, column): Finding(label, score, Box(*box), reason=reason)
            for row, column, label, score, box, reason in (state["tiles"] if state else ())
        }

    def add(self, rows: Iterable[Sequence[Finding | None]]) -> list[Finding]:
        """Returns the defects that have ended."""
        ended = []
        for row in rows:
            if len(row) != self._columns:
                ended += self.close()
            self._columns, self._rows = len(row), self._rows + 1
            self._tiles |= {(self._rows, column): tile for column, tile in enumerate(row) if tile}
            clusters, self._tiles = _clusters(self._tiles), {}
            for cluster in clusters:
                if max(cluster)[0] < self._rows:
                    ended += _merged(cluster)
                elif self._rows - min(cluster)[0] < MOST_ROWS:
                    self._tiles |= cluster
                else:
                    ended += self._fold(cluster)
        return ended

    def close(self) -> list[Finding]:
        """What follows does not join on."""
        ended, self._tiles = self.growing, {}
        return ended

    @property
    def growing(self) -> list[Finding]:
        return [defect for cluster in _clusters(self._tiles) for defect in _merged(cluster)]

    @property
    def state(self) -> Any:
        tiles = [[*place, tile.label, tile.score, list(tile.box), tile.reason] for place, tile in self._tiles.items()]
        return {"rows": self._rows, "columns": self._columns, "tiles": tiles}

    def _fold(self, cluster: Tiles) -> list[Finding]:
        kept = {place: tile for place, tile in cluster.items() if place[0] > self._rows - KEPT_ROWS}
        ended, heirs = [], dict[tuple[int, int], Finding]()
        for defect in _merged(cluster):
            own = [
                p for p, tile in kept.items() if tile.label == defect.label and defect.box.within(tile.box) == tile.box
            ]
            if own := [place for place in own if place not in heirs]:
                heirs[max(own)] = defect
            else:
                ended.append(defect)
        self._tiles |= kept | heirs
        return ended


def shifted(finding: Finding, across: int, along: int) -> Finding:
    x0, y0, x1, y1 = finding.box
    return replace(finding, box=Box(x0 + across, y0 + along, x1 + across, y1 + along))


def _clusters(tiles: Tiles) -> list[Tiles]:
    if not tiles:
        return []
    places = np.array(list(tiles))
    places -= places.min(axis=0)
    grid = np.zeros(places.max(axis=0) + 1, np.uint8)
    grid[tuple(places.T)] = 1
    clusters: dict[int, Tiles] = {}
    for number, (place, tile) in zip(cv2.connectedComponents(grid)[1][tuple(places.T)], tiles.items(), strict=True):
        clusters.setdefault(number, {})[place] = tile
    return list(clusters.values())


def _merged(cluster: Tiles) -> list[Finding]:
    rows, columns = (range(min(numbers), max(numbers) + 1) for numbers in zip(*cluster, strict=True))
    merged = merge_tiles([cluster.get((row, column)) for row in rows for column in columns], len(columns))
    # Tiles that only touch a stronger defect's are taken for its rim, which they are not if they show another place.
    apart = {at: t for at, t in cluster.items() if t.label and not any(t.box.within(d.box).area for d in merged)}
    defects = merged[:1]  # the strongest
    for each in merged[1:]:
        shared = max(each.box.within(stronger.box).area for stronger in defects)
        if not (each.label and len(rows) <= COMPACT_ROWS and shared > RIM_SHARE * each.box.area):
            defects.append(each)
    return defects + [each for rest in _clusters(apart if len(apart) < len(cluster) else {}) for each in _merged(rest)]
