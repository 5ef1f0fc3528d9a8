"""From puddles on the maps to a result in the frame's own pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from roundsman.geometry import Box
from roundsman.inspections.leak.floor import Floor, Sighting
from roundsman.inspections.leak.puddles import THRESHOLD
from roundsman.inspections.leak.reader import WET
from roundsman.inspections.leak.view import CELL, Mask
from roundsman.result import Evidence, Finding, Result, Verdict, ZoneResult

EVIDENCE_SIDE = 640


@dataclass(frozen=True, eq=False)
class Spot:
    """A place that is wet, or that cannot be passed for the reason in `doubt`."""

    mask: Mask
    score: float
    doubt: str | None = None
    growth_cells_per_s: float | None = None
    showing: bool = True


def _finding(spot: Spot, zone: str | None, cells: Mask, sighting: Sighting, size: tuple[int, int]) -> Finding:
    matrix = sighting.placement
    cell_px = float(abs(np.linalg.det(matrix)))
    # Doubling puts the contour on the cells' outer edges, and closing joins the parts of one puddle.
    doubled = cv2.resize(spot.mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    joined = cv2.morphologyEx(doubled, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    contours, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 0.9, True)[:, 0] / 2 - 0.25
    x, y, across, down = cv2.boundingRect(spot.mask.view(np.uint8))
    bounds = np.array([(x, y), (x + across, y), (x, y + down), (x + across, y + down)]) - 0.5
    outline, extent = (
        np.clip(points @ matrix[:2, :2].T + matrix[:2, 2] + 0.5, 0, size) for points in (corners, bounds)
    )
    area_px = round(np.count_nonzero(spot.mask) * cell_px)
    growth = spot.growth_cells_per_s
    return Finding(
        "wet",
        spot.score,
        Box.around(extent),
        zone,
        value=area_px,
        unit="px",
        area_px=area_px,
        area_share=int((spot.mask & cells).sum()) / max(1, int(cells.sum())),
        growth_px_per_min=None if growth is None else round(growth * cell_px * 60, 1),
        outline=tuple((round(x, 1), round(y, 1)) for x, y in outline.tolist()),
        verdict=Verdict.UNKNOWN if spot.doubt else None,
        reason=spot.doubt,
    )


def _evidence(floor: Floor, sighting: Sighting, size: tuple[int, int]) -> Evidence:
    scale = min(1.0, EVIDENCE_SIDE / max(size))
    shown, matrix = (round(size[0] * scale), round(size[1] * scale)), sighting.placement[:2] * scale
    heat = cv2.warpAffine(sighting.chances[WET] * floor.view.watched, matrix, shown)
    from_cut = matrix @ [[1 / CELL, 0, -0.25], [0, 1 / CELL, -0.25], [0, 0, 1]]
    dry = np.asarray(cv2.warpAffine(sighting.dry, from_cut, shown, borderValue=(40, 44, 48)), np.uint8)
    return Evidence(heat=np.asarray(heat, np.float32), reference=dry, reference_title="The floor when dry")


def conclude(floor: Floor, sighting: Sighting, spots: list[Spot], size: tuple[int, int], *, explain: bool) -> Result:
    """A sure puddle fails its zone whatever else is in doubt; a zone passes only with no doubt at all."""
    spots = sorted(spots, key=lambda spot: (spot.doubt is not None, -np.count_nonzero(spot.mask)))
    zones, reasons = [], []
    overlaps = [{name: np.count_nonzero(s.mask & zone) for name, zone in floor.view.zones.items()} for s in spots]
    for name, score in sighting.scores.items():
        inside = [spot for spot, overlap in zip(spots, overlaps, strict=True) if overlap[name]]
        doubt = sighting.doubts.get(name) or (inside[0].doubt if inside else None)
        score = max([score, *(spot.score for spot in inside if spot.showing)])
        if inside and not inside[0].doubt:
            zones.append(ZoneResult(name or "", Verdict.FAIL, score, THRESHOLD, "wet"))
        elif doubt:
            zones.append(ZoneResult(name or "", Verdict.UNKNOWN, score, THRESHOLD))
            reasons.append(doubt)
        else:
            zones.append(ZoneResult(name or "", Verdict.PASS, score, THRESHOLD, "dry"))
    findings = tuple(
        _finding(spot, name, floor.view.zones[name], sighting, size)
        for spot, overlap in zip(spots, overlaps, strict=True)
        for name in [max(overlap, key=overlap.__getitem__)]
        if spot.showing
    )
    verdict = Verdict.of_whole(zone.verdict for zone in zones)
    known = verdict is not Verdict.UNKNOWN
    return Result(
        verdict,
        reason=None if known else reasons[0],
        label={Verdict.FAIL: "wet", Verdict.PASS: "dry"}.get(verdict),
        score=max(zone.score or 0.0 for zone in zones),
        value=(findings[0].value if findings else 0) if known else None,
        unit="px" if known else None,
        findings=findings,
        zones=tuple(zones) if floor.view.layout.zones else (),
        evidence=_evidence(floor, sighting, size) if explain else None,
    )
