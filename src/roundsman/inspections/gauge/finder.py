"""Finding dials in a scene and facing them squarely, with the network that `training.dial_network` makes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import cv2
import numpy as np

from roundsman.backbones.runtime import Network, open_network
from roundsman.frames.frame import Pixels, resize, to_grey, to_rgb
from roundsman.geometry import Box
from roundsman.inspections.gauge.polar import Floats, Map, apply, heading, peaks

FACE_SIZE = 448  # twice what the network sees: numerals and needle edges are measured at this size
FACE_RADIUS = 0.43 * FACE_SIZE
FACE_MIDDLE = np.full(2, (FACE_SIZE - 1) / 2)
CELL = 4  # face pixels to a cell of the network's maps
SEARCH_SIDES = (960, 480, 240, 128)  # the network knows radii of 14 to 110 pixels, so octaves overlap well
FINEST_SIDE = 1920  # for large photos, in which a dial too small for the others may still be legible
LEAST_HEAT = 0.12  # low, as every candidate gets a closer look
MOST_FALSE_LEADS = 25  # candidates come best first, so after this many there are no more dials
LEAST_CLOSE_HEAT = 0.2
LEAST_RADIUS = 14  # pixels of the picture
USUAL_CASE = 1.15  # a whole gauge, as people box it, over its face


@dataclass(frozen=True)
class Outline:
    """A dial's face: the unit circle, taken through `shape` and moved to `centre`."""

    centre: Floats
    shape: Floats
    case: float  # the size of the whole gauge over that of its face
    score: float

    @property
    def radius(self) -> float:
        return float(np.sqrt(np.linalg.det(self.shape)))

    @property
    def stretch(self) -> float:
        """The long axis over the short one."""
        return float(np.linalg.cond(self.shape))

    @property
    def tilt(self) -> tuple[Floats, float]:
        """The short axis, along which what stands above the face is displaced, and by how much for its height."""
        return np.linalg.svd(self.shape)[2][1], float(np.sqrt(max(self.stretch**2 - 1, 0)))

    @property
    def points(self) -> Floats:
        return np.asarray(heading(np.arange(0, 360, 5)) @ self.shape.T + self.centre)

    def box(self, width: int, height: int) -> Box:
        """Of the whole gauge. Seen from the side its body shows, so the box is squarer than the face."""
        half = np.ptp(self.points, axis=0) / 2
        half = self.case * half**0.7 * half[::-1] ** 0.3
        return Box.around(self.centre + np.array([-half, half])).within(Box(0, 0, width, height))

    def holds(self, point: Floats) -> bool:
        return bool(np.linalg.norm(np.linalg.solve(self.shape, point - self.centre)) < 0.9)


class Maps(NamedTuple):
    """Where the network sees each part of a face, from 0 to 1; the last two are the numerals' log size."""

    needle: Map
    tip: Map
    hub: Map
    tick: Map
    numeral: Map
    ring: Map
    start: Map
    end: Map
    numeral_width: Map
    numeral_height: Map


@dataclass(frozen=True)
class Face:
    """A dial cut out, with its tilt undone and its contrast stretched."""

    outline: Outline
    pixels: Pixels
    matrix: Floats  # from these pixels to the picture's

    @classmethod
    def cut(cls, picture: Pixels, outline: Outline) -> Face:
        linear = outline.shape / FACE_RADIUS
        matrix = np.column_stack([linear, outline.centre - linear @ FACE_MIDDLE])
        corners = apply(matrix, np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * FACE_SIZE)
        box = Box.around(corners).within(Box(0, 0, picture.shape[1], picture.shape[0]))
        shrink = max(outline.radius / FACE_RADIUS, 1)
        size = np.maximum(np.round(np.array([box.width, box.height]) / shrink), 1).astype(int)
        zoom = size / (box.width, box.height)
        local = matrix * zoom[:, None]
        local[:, 2] += (0.5 - np.array(box[:2])) * zoom - 0.5
        pixels = cv2.warpAffine(
            to_rgb(resize(picture[box.slices], *size.tolist())),
            local,
            (FACE_SIZE, FACE_SIZE),
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cls(outline, _stretched(np.asarray(pixels, np.uint8)), matrix)

    def reshaped(self, picture: Pixels, centre: Floats, shape: Floats) -> Face:
        """The face cut again, around an ellipse that is given in this one's pixels."""
        # The symmetric root undoes the tilt without turning the dial.
        axes, radii, _ = np.linalg.svd(self.matrix[:, :2] @ shape)
        centre = np.clip(apply(self.matrix, centre), 0, np.array(picture.shape[1::-1]) - 1)
        return Face.cut(picture, replace(self.outline, centre=centre, shape=axes * radii @ axes.T))

    def maps(self, turns: int = 4) -> Maps:
        """Averaged over quarter turns, which steadies them."""
        small = resize(self.pixels, FACE_SIZE // 2, FACE_SIZE // 2)
        views = []
        for turn in range(turns):
            parts = _run(np.rot90(small, turn))[1]
            parts[:-2] = _sigmoid(parts[:-2])
            views.append(np.rot90(parts, -turn, (1, 2)))
        return Maps(*np.ascontiguousarray(np.mean(views, 0)))


def in_face(cells: Floats) -> Floats:
    """Face pixels of places on a map."""
    return (cells + 0.5) * CELL - 0.5


def in_cells(points: Floats) -> Floats:
    return (points + 0.5) / CELL - 0.5


def find_faces(picture: Pixels) -> list[Face]:
    """Everything that looks like a dial from close by, the largest first."""
    height, width = picture.shape[:2]
    candidates: list[Outline] = []
    for side in (FINEST_SIDE,) * (max(width, height) > 1.25 * FINEST_SIDE) + SEARCH_SIDES:
        zoom = side / max(width, height)
        if zoom > 2.5 and side > SEARCH_SIDES[-1]:
            continue
        small = to_rgb(resize(picture, max(round(width * zoom), 1), max(round(height * zoom), 1)))
        for outline in _outlines(_stretched(small), LEAST_HEAT):
            centre = np.clip((outline.centre + 0.5) / zoom - 0.5, 0, (width - 1, height - 1))
            candidates.append(replace(outline, centre=centre, shape=outline.shape / zoom))
    faces: list[Face] = []
    false_leads = 0
    for outline in sorted(candidates, key=lambda each: -each.score):
        if false_leads < MOST_FALSE_LEADS and not any(face.outline.holds(outline.centre) for face in faces):
            face = _look_closer(picture, outline)
            if face and not any(other.outline.holds(face.outline.centre) for other in faces):
                faces.append(face)
            else:
                false_leads += 1
    return sorted(faces, key=lambda face: -face.outline.radius)


def faces_in(picture: Pixels, boxes: Sequence[tuple[Box, float]]) -> list[Face]:
    """The face in each box that a detector gave with a score, the largest first. Boxes on one dial give one face."""
    faces: list[Face] = []
    for box, score in sorted(boxes, key=lambda each: -each[1]):
        centre = np.array([box.x0 + box.x1 - 1, box.y0 + box.y1 - 1]) / 2
        radii = np.maximum([box.width, box.height], 2) / (2 * USUAL_CASE)
        outline = Outline(centre, np.diag(radii), USUAL_CASE, score)
        face = _look_closer(picture, outline) or Face.cut(picture, outline)
        if not any(other.outline.holds(face.outline.centre) for other in faces):
            faces.append(face)
    return sorted(faces, key=lambda face: -face.outline.radius)


def _look_closer(picture: Pixels, outline: Outline) -> Face | None:
    """The outline measured again on its own crop, upright and turned, so that the network's bias cancels."""
    face = Face.cut(picture, outline)
    for _ in range(2):
        small, views = resize(face.pixels, FACE_SIZE // 2, FACE_SIZE // 2), []
        for turned, back in ((small, np.eye(2)), (np.rot90(small), np.array([[0.0, -1], [1, 0]]))):
            seen = [
                (back @ (2 * each.centre + 0.5 - FACE_MIDDLE), 2 * back @ each.shape @ back.T, each.score)
                for each in _outlines(np.ascontiguousarray(turned), LEAST_CLOSE_HEAT)
            ]
            seen = [each for each in seen if np.linalg.norm(each[0]) < 0.6 * FACE_RADIUS]
            if not seen:
                return None
            views.append(seen[0])
        offset, shape, score = (np.mean(each, 0) for each in zip(*views, strict=True))
        face = replace(face, outline=replace(face.outline, score=float(score)))
        face = face.reshaped(picture, FACE_MIDDLE + offset, shape)
        if face.outline.radius < LEAST_RADIUS or face.outline.stretch > 4:
            return None
    return face


def _outlines(rgb: Pixels, least: float) -> list[Outline]:
    height, width = rgb.shape[:2]
    dials = _run(np.asarray(cv2.copyMakeBorder(rgb, 0, -height % 32, 0, -width % 32, cv2.BORDER_REPLICATE)))[0]
    heat, faces = _sigmoid(dials[:2])
    pieces = cv2.connectedComponents((faces > 0.4).astype(np.uint8), connectivity=4)[1]
    outlines = []
    for place, score in zip(*peaks(heat, least), strict=True):
        x, y = np.clip(np.round(place).astype(int), 0, np.array(heat.shape[::-1]) - 1)
        way_x, way_y, log_radius, log_case = dials[2:, y, x].astype(float)
        radius, shape = 48 * np.exp(log_radius), np.eye(2)
        centre = (np.array([x, y]) + 0.5) * 8 - 0.5 + np.array([way_x, way_y]) * radius
        # The tilt is in the second moments of the face, unless that has run into a neighbour's.
        moments = cv2.moments(faces * (pieces == pieces[y, x]))
        if pieces[y, x] and moments["m00"] > 16 and 0.4 < 64 * moments["m00"] / (np.pi * radius**2) < 1.6:
            spreads, axes = np.linalg.eigh([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
            stretch = min(np.sqrt(spreads[1] / max(spreads[0], 1)), 3)
            shape = axes * [stretch**-0.5, stretch**0.5] @ axes.T
        outlines.append(Outline(centre, shape * radius, float(np.exp(log_case)), float(score)))
    return outlines


def _stretched(rgb: Pixels) -> Pixels:
    """Brightened until the middle of the picture spans most of the range, as dusk and haze squeeze it."""
    height, width = rgb.shape[:2]
    middle = to_grey(
        np.ascontiguousarray(rgb[height // 6 : height - height // 6 : 2, width // 6 : width - width // 6 : 2])
    )
    low, high = np.percentile(middle, (0.3, 99))
    gain = float(np.clip(210 / max(high - low, 1), 1, 6))
    shift = float(np.clip(20 - low * gain, 255 * (1 - gain), 0))
    return np.asarray(cv2.addWeighted(rgb, gain, rgb, 0, shift), np.uint8)


def _sigmoid(logits: Map) -> Map:
    return np.asarray(1 / (1 + np.exp(-np.maximum(logits, -30))), np.float32)


def _run(rgb: Pixels) -> list[Map]:
    batch = np.ascontiguousarray(rgb.transpose(2, 0, 1)[None], np.float32) / 255
    return [output[0] for output in _network().run(batch)]


@cache
def _network() -> Network:
    return open_network((files("roundsman.inspections.gauge") / "dials.onnx").read_bytes())
