"""One dial of a photo, from its face to its reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from roundsman.frames.frame import Pixels
from roundsman.geometry import Layout, Zone
from roundsman.inspections.gauge.choice import Hints, choose_scale
from roundsman.inspections.gauge.finder import Face, find_faces
from roundsman.inspections.gauge.needle import Needle, find_hub, find_needle, needle_angle
from roundsman.inspections.gauge.numerals import Row
from roundsman.inspections.gauge.polar import Floats, UnclearError
from roundsman.inspections.gauge.ring import Ring, find_ring, squared_up
from roundsman.inspections.gauge.rows import read_print
from roundsman.inspections.gauge.scale import Reading, Scale

NO_DIAL = "no dial was found"

# What the network must say of a face whose numerals were not read, with a needle and without, for it to be a dial.
LIKELY_DIAL, SURE_DIAL = 0.5, 0.7
MOST_STRETCH = 2.4  # of the face's ellipse: a view from 65 degrees aside, past which parallax rules


@dataclass(frozen=True)
class Dial:
    """All that was made out. With a `cause`, the later parts are missing."""

    face: Face
    ring: Ring | None = None
    hub: Floats | None = None
    needle: Needle | None = None
    row: Row | None = None
    scale: Scale | None = None
    reading: Reading | None = None
    cause: str | None = None


def read_dials(picture: Pixels, hints: Hints) -> list[Dial]:
    """Every dial in a picture, the largest first."""
    dials = [read_dial(picture, face, hints) for face in find_faces(picture)]
    return [
        dial
        for dial in dials
        if dial.row or (dial.ring and dial.face.outline.score > (LIKELY_DIAL if dial.needle else SURE_DIAL))
    ]


def dials_in(dials: Sequence[Dial], layout: Layout, zone: Zone | None, size: tuple[int, int]) -> list[Dial]:
    """Those whose middle lies in the zone, or with none anywhere, and in no ignored area."""
    area = replace(layout, zones=(zone,) if zone else ())
    return [dial for dial in dials if area.zone_at(*((dial.face.outline.centre + 0.5) / size).tolist())[0]]


def read_dial(picture: Pixels, face: Face, hints: Hints) -> Dial:
    dial = Dial(face)
    try:
        face = squared_up(picture, face)
        maps = face.maps()
        ring = find_ring(face, maps)
        dial = Dial(face, ring, find_hub(maps, ring))
        needle = find_needle(face, maps, ring)
        dial = replace(dial, needle=needle)
        scale, row = choose_scale(face, maps, ring, read_print(face, maps, ring, needle), hints)
        dial = replace(dial, scale=scale, row=row)
        if face.outline.stretch > MOST_STRETCH:
            raise UnclearError("the dial is seen too far from the side")
        reading = scale.read(*needle_angle(face, ring, needle))
        if reading.off_scale and ring.is_endless:
            raise UnclearError("the ends of the scale cannot be made out")
        return replace(dial, reading=reading)
    except UnclearError as error:
        return replace(dial, cause=str(error))
