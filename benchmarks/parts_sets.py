"""The six public sets of parts, and harder copies of them."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from roundsman.datasets.folders import mask_files
from roundsman.frames import Pixels, find_files, read_frame, resize
from roundsman.frames.pictures import to_jpeg
from roundsman.geometry import Box
from roundsman.progress import in_parallel

SETS = ("capsule", "commutator", "cookie", "painted_plate", "transistor", "woven_strip")
TAUGHT_FROM = 32
ROOM, MOST_MOVE = 1.3, 0.07  # a turned copy's picture is this much wider, and the part moves by this share of it
MOST_CUT = 0.25  # of the picture, from each side

Change = Callable[[Pixels, Box | None, np.random.Generator], Pixels]


@dataclass(frozen=True)
class PartSet:
    name: str
    train: Sequence[Path]
    good: Sequence[Path]
    bad: Sequence[Path]

    @classmethod
    def at(cls, folder: Path) -> "PartSet":
        test = find_files(folder / "test")
        good, bad = ([path for path in test if (path.parent.name == "good") == wanted] for wanted in (True, False))
        return cls(folder.name, find_files(folder / "train"), good, bad)


def drawn(files: Sequence[Path], count: int | None, seed: int) -> list[Path]:
    return [files[number] for number in sorted(np.random.default_rng(seed).permutation(len(files))[:count])]


def turned(pixels: Pixels, flaw: Box | None, rng: np.random.Generator) -> Pixels:
    """At any angle and anywhere in a wider picture, whose new area is the old border's colour."""
    height, width = pixels.shape[:2]
    side = round(ROOM * max(width, height))
    move = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), 1)
    move[:, 2] += (side - np.array([width, height])) / 2 + rng.uniform(-1, 1, 2) * MOST_MOVE * side
    border = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    rim = [np.minimum(np.arange(n), np.arange(n)[::-1]) / (0.03 * n) for n in (height, width)]
    cover = np.minimum(np.minimum.outer(*rim), 1).astype(np.float32)[..., None]
    faded = np.rint(pixels * cover + border * (1 - cover)).astype(np.uint8)
    return cv2.warpAffine(faded, move, (side, side), flags=cv2.INTER_CUBIC, borderValue=border.tolist())


def cropped(pixels: Pixels, flaw: Box | None, rng: np.random.Generator) -> Pixels:
    """Cut on each side, but never into the flaw."""
    height, width = pixels.shape[:2]
    left, top, right, bottom = (rng.uniform(0, MOST_CUT, 4) * (width, height, width, height)).astype(int)
    kept = np.array([(left, top), (width - right, height - bottom), *np.reshape(flaw or (), (-1, 2))])
    return pixels[Box.around(kept).slices]


def drifted(pixels: Pixels, flaw: Box | None, rng: np.random.Generator) -> Pixels:
    """The exposure 10% off either way, and red and blue each up to 4% off."""
    gain = rng.choice([0.9, 1.1]) * (1 + rng.uniform(-0.04, 0.04, 3) * (1, 0, 1))
    return np.clip(pixels * gain + 0.5, 0, 255).astype(np.uint8)


def repainted(pixels: Pixels, hue_turn_deg: float = 0, saturation: float = 1, value: float = 1) -> Pixels:
    """What is strongly coloured, in another paint."""
    hsv = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
    paint = np.clip((hsv[..., 1:2] - 0.25) / 0.25, 0, 1)
    hsv[..., 0] = (hsv[..., 0] + hue_turn_deg) % 360
    hsv[..., 1:] = np.minimum(hsv[..., 1:] * (saturation, value), 1)
    return np.rint(255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB) * paint + pixels * (1 - paint)).astype(np.uint8)


# Surfaces cannot be turned as parts are, and only a set with a mask for each flaw can be cut without losing one.
COPIES: dict[Change, tuple[str, ...]] = {
    turned: ("capsule", "cookie", "painted_plate", "transistor"),
    cropped: ("capsule", "commutator", "painted_plate", "woven_strip"),
}


def copy_of(source: Path, change: Change, scratch: Path) -> PartSet:
    """Every picture of a set changed, with a seed that its name gives. A copy that is already there is used."""
    folder, masks = scratch / f"{source.name}, {change.__name__}", mask_files(source)

    def write(path: Path) -> None:
        name, frame, flaw = path.relative_to(source), read_frame(path), None
        if mask := masks.get((path.parent.name, path.stem)):
            rows, columns = np.nonzero(resize(read_frame(mask).grey, *frame.size))
            flaw = Box(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        changed = change(frame.rgb, flaw, np.random.default_rng(zlib.crc32(name.as_posix().encode())))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).with_suffix(".jpg").write_bytes(to_jpeg(np.ascontiguousarray(changed), 95))

    if not folder.exists():
        list(in_parallel(write, [*find_files(source / "train"), *find_files(source / "test")]))
    return PartSet.at(folder)


def steel_surface(source: Path, scratch: Path) -> PartSet:
    """Pieces of real strip in mixed shapes, one from each picture: clear of its boxes, or holding one whole."""
    folder, rng = scratch / "cold_rolled", np.random.default_rng(0)
    for number, path in enumerate(find_files(source / "images")):
        pixels, split = read_frame(path).pixels, ("train/good", "test/good", "test/defect")[number % 3]
        size = np.array(pixels.shape[1::-1])
        labels = np.loadtxt(source / "labels" / f"{path.stem}.txt", ndmin=2).reshape(-1, 5)
        flaws = [
            Box.around(np.array([middle - side / 2, middle + side / 2]) * size)
            for middle, side in labels[:, 1:].reshape(-1, 2, 2)
        ]
        for _ in range(50):
            sides = rng.integers(140, 260, 2)
            piece = Box.around(rng.integers(0, size - sides) + np.array([(0, 0), sides]))
            shares = [flaw.within(piece).area / max(flaw.area, 1) for flaw in flaws]
            if max(shares, default=0) == (split == "test/defect"):
                (folder / split).mkdir(parents=True, exist_ok=True)
                (folder / split / path.name).write_bytes(to_jpeg(np.ascontiguousarray(pixels[piece.slices]), 95))
                break
    return PartSet.at(folder)
