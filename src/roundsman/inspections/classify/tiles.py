"""Cutting a large picture into overlapping tiles, and merging what the tiles found."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from roundsman.geometry import Box
from roundsman.result import Finding

OVERLAP = 1 / 3  # a defect up to this share of a tile lies whole in at least one


def tile_grid(size: tuple[int, int], tile_size: tuple[int, int]) -> list[list[Box]]:
    """Rows of tiles that cover the picture evenly, edge to edge."""

    def spans(length: int, tile: int) -> list[tuple[int, int]]:
        tile = min(tile, length)
        count = int(np.ceil((length - tile) / (tile * (1 - OVERLAP)))) + 1
        return [(round(start), round(start) + tile) for start in np.linspace(0, length - tile, count)]

    columns, rows = spans(size[0], tile_size[0]), spans(size[1], tile_size[1])
    return [[Box(x0, y0, x1, y1) for x0, x1 in columns] for y0, y1 in rows]


def merge_tiles(tiles: Sequence[Finding | None], columns: int) -> list[Finding]:
    """Join neighbouring tiles of one label. `tiles` runs row by row, with None for a clean one.

    A tile that catches only the rim of a defect may misname it or not know it, so a group of tiles that all touch a
    stronger, named group joins that group.
    """
    shape = (len(tiles) // columns, columns)
    owner = np.full(shape, -1)
    groups: list[list[int]] = []
    for label in dict.fromkeys(tile.label for tile in tiles if tile):
        present = np.array([tile is not None and tile.label == label for tile in tiles], np.uint8).reshape(shape)
        count, numbers = cv2.connectedComponents(present)
        found: list[list[int]] = [[] for _ in range(count - 1)]
        for index in np.flatnonzero(present):
            found[int(numbers.flat[index]) - 1].append(int(index))
        groups += found

    def members(group: list[int]) -> list[Finding]:
        return [tile for index in group if (tile := tiles[index])]

    def strength(group: list[int]) -> float:
        return sum(tile.score or 0 for tile in members(group))

    merged: list[list[int]] = []
    for group in sorted(groups, key=strength, reverse=True):
        places = [divmod(index, columns) for index in group]
        touching = [set(owner[max(r - 1, 0) : r + 2, max(c - 1, 0) : c + 2].flat) for r, c in places]
        nameless = members(group)[0].label is None
        hosts = [host for host in set.intersection(*touching) - {-1} if nameless or len(merged[host]) > len(group)]
        if hosts:
            merged[min(hosts)] += group
        else:
            if not nameless:
                owner.flat[group] = len(merged)
            merged.append(group)

    findings = []
    for joined in map(members, merged):
        named = [tile for tile in joined if tile.label == joined[0].label]
        surest = max(named, key=lambda tile: tile.score or 0)
        findings.append(replace(surest, box=Box.around(np.array([tile.box for tile in named]).reshape(-1, 2))))
    return findings
