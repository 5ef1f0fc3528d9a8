"""The `.rmodel` file: a zip of a versioned JSON manifest, ONNX graphs and NumPy arrays. Nothing is pickled."""

import io
import json
import math
import operator
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.datasets.examples import Examples
from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.frames.frame import SENSOR_BITS
from roundsman.geometry import Box, Layout
from roundsman.limits import MAX_MANIFEST_BYTES, MAX_MODEL_BYTES, MAX_PIXELS, MAX_WORKING_SIDE

# A model is written in the earliest format that holds it, so that older readers open what they can.
TRAINED_FORMAT = 2  # which added trained methods
SPOT_FORMAT = 3  # which added anomaly's several scorers, and classify's check of each spot
FORMAT_VERSION = SPOT_FORMAT
DEFAULT_METHOD = "default"
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Teaching:
    """What every model keeps of how it was taught."""

    summary: tuple[str, ...] = ()  # the lines that `teach` prints
    digests: tuple[str, ...] = ()  # of the teaching pictures, so that `evaluate` knows them again
    bits: int | None = None  # the depth of 16-bit teaching pictures
    thermal: bool = False  # whether any of them held temperatures
    method: str = DEFAULT_METHOD
    record: dict[str, Any] = field(default_factory=dict, compare=False)  # of a method's training, fit for JSON

    @classmethod
    def of(cls, examples: Examples, summary: list[str]) -> "Teaching":
        skipped = [f"Skipped {len(examples.skipped)} that could not be used."] if examples.skipped else []
        return cls(
            (*summary, *skipped),
            tuple(item.digest for item in examples.items),
            examples.bits,
            any(item.thermal for item in examples.items),
        )


@dataclass(frozen=True)
class Contents:
    """What one kind of model stores. `settings` must be fit for JSON."""

    settings: dict[str, Any]
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    graphs: dict[str, bytes] = field(default_factory=dict)
    format: int = 1


@dataclass(frozen=True)
class Stored:
    kind: str
    layout: Layout
    teaching: Teaching
    contents: Contents
    check: NDArray[np.float64]  # what the model's `self_check` gave when it was saved


def write_model_file(path: Path, stored: Stored) -> None:
    manifest = {
        "format": max(stored.contents.format, 1 if stored.teaching.method == DEFAULT_METHOD else TRAINED_FORMAT),
        "kind": stored.kind,
        "layout": stored.layout.to_numbers(),
        "teaching": asdict(stored.teaching),
        "settings": stored.contents.settings,
        "check": stored.check.tolist(),
    }
    # A bare ZipInfo carries no clock time, so that the same model always makes the same bytes.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1, allow_nan=False))
        for name, graph in stored.contents.graphs.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.onnx"), graph)
        for name, array in stored.contents.arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)


def read_model_file(path: Path) -> Stored:
    try:
        if path.is_fifo() or path.is_char_device():  # these never end
            raise RoundsmanError(f"{path}: is a pipe or a device, not a model file")
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise RoundsmanError(f"{path}: the model cannot be read: {error.strerror}") from error
    except RoundsmanError:
        raise
    except Exception as error:  # zipfile, json and NumPy between them raise most built-in errors on damaged input
        raise RoundsmanError(f"{path}: not a Roundsman model file, or it is cut off or damaged") from error


def stored_size(size: Sequence[int], most_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """For `restore`: a width and height from the settings, which must not ask for more than teaching ever does."""
    width, height = map(operator.index, size)
    if min(width, height) < 1 or width * height > most_pixels:
        raise ValueError(f"a size of {width} x {height}")
    return width, height


def stored_box(corners: Sequence[int]) -> Box:
    """Likewise for a box in a picture."""
    box = Box(*map(operator.index, corners))
    stored_size((box.width, box.height))
    stored_size((box.x1, box.y1))
    return box


def stored_number(number: float, low: float = -1e30, high: float = 1e30) -> float:
    """Likewise for one number."""
    if not low <= number <= high:
        raise ValueError(f"{number} is not from {low} to {high}")
    return float(number)


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """No more than its stated size, which may be a lie. Python can hold only these two methods to a size."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename} is compressed in another way")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _finite(text: str) -> float:
    """No score is above a threshold of NaN, so everything would pass."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is no number")
    return number


def _array(data: bytes) -> NDArray[Any]:
    """A view of the bytes, so that its header cannot ask for more memory than they take."""
    file = io.BytesIO(data)
    np.lib.format.read_magic(file)
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(file)
    values = np.frombuffer(data, dtype, offset=file.tell())
    if dtype.kind not in "biuf" or max(shape, default=0) > max(values.size, MAX_WORKING_SIDE):
        raise ValueError(f"an array of {dtype}, of shape {shape}")
    if dtype.kind == "f" and np.isnan(values).any():
        raise ValueError("an array holds NaN")
    return values.reshape(shape, order="F" if by_columns else "C")


def _read(archive: zipfile.ZipFile, path: Path) -> Stored:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_MODEL_BYTES or archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise RoundsmanError(f"{path}: unpacks to more than a model file may hold")
    manifest = json.loads(_unpack(archive, archive.getinfo(MANIFEST)), parse_float=_finite, parse_constant=_finite)
    if manifest["format"] > FORMAT_VERSION:
        raise RoundsmanError(
            f"{path}: was saved by a newer Roundsman (format {manifest['format']}; this one reads up to "
            f"{FORMAT_VERSION}). Upgrade Roundsman"
        )
    contents = Contents(manifest["settings"], format=manifest["format"])
    for member in archive.infolist():
        stem, _, suffix = member.filename.rpartition(".")
        if suffix == "onnx":
            contents.graphs[stem] = _unpack(archive, member)
            from roundsman.backbones.vetting import objection  # protobuf takes 60 ms, and a gauge has no graph

            if cause := objection(contents.graphs[stem]):
                raise RoundsmanError(f"{path}: is refused: its network {cause}")
        elif suffix == "npy":
            contents.arrays[stem] = _array(_unpack(archive, member))
    taught = manifest["teaching"]
    teaching = Teaching(
        tuple(map(str, taught["summary"])),
        tuple(map(str, taught["digests"])),
        taught["bits"] and SENSOR_BITS[SENSOR_BITS.index(taught["bits"])],
        bool(taught["thermal"]),
        str(taught.get("method", DEFAULT_METHOD)),
        dict(taught.get("record", {})),
    )
    try:
        layout = Layout.from_numbers(**manifest["layout"])
    except RoundsmanError as error:
        raise RoundsmanError(f"{path}: the model file is damaged: {error}") from error
    return Stored(str(manifest["kind"]), layout, teaching, contents, np.array(manifest["check"], np.float64))
