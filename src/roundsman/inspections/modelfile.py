"""The `.rmodel` file: a zip of a versioned JSON manifest, ONNX graphs and NumPy arrays. Nothing is pickled."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.backbones.outside import refers_outside
from roundsman.datasets.examples import Examples
from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.geometry import Layout
from roundsman.limits import MAX_MANIFEST_BYTES, MAX_MODEL_BYTES

FORMAT_VERSION = 2  # which added trained methods; a default model is still written as 1, for older readers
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


@dataclass(frozen=True)
class Stored:
    kind: str
    layout: Layout
    teaching: Teaching
    contents: Contents
    check: NDArray[np.float64]  # what the model's `self_check` gave when it was saved


def write_model_file(path: Path, stored: Stored) -> None:
    manifest = {
        "format": 1 if stored.teaching.method == DEFAULT_METHOD else FORMAT_VERSION,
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
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise RoundsmanError(f"{path}: the model cannot be read: {error.strerror}") from error
    except RoundsmanError:
        raise
    except Exception as error:  # zipfile, json and NumPy between them raise most built-in errors on damaged input
        raise RoundsmanError(f"{path}: not a Roundsman model file, or it is cut off or damaged") from error


def _read(archive: zipfile.ZipFile, path: Path) -> Stored:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_MODEL_BYTES or archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise RoundsmanError(f"{path}: unpacks to more than a model file may hold")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] > FORMAT_VERSION:
        raise RoundsmanError(
            f"{path}: was saved by a newer Roundsman (format {manifest['format']}; this one reads up to "
            f"{FORMAT_VERSION}). Upgrade Roundsman"
        )
    contents = Contents(manifest["settings"])
    for name in archive.namelist():
        stem, _, suffix = name.rpartition(".")
        if suffix == "onnx":
            contents.graphs[stem] = archive.read(name)
            if refers_outside(contents.graphs[stem]):
                raise RoundsmanError(
                    f"{path}: its network refers to another file, which a model may not; it is refused"
                )
        elif suffix == "npy":
            contents.arrays[stem] = np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            contents.arrays[stem].flags.writeable = False
    taught = manifest["teaching"]
    teaching = Teaching(
        tuple(taught["summary"]),
        tuple(taught["digests"]),
        taught["bits"],
        taught["thermal"],
        str(taught.get("method", DEFAULT_METHOD)),
        dict(taught.get("record", {})),
    )
    layout = Layout.from_numbers(**manifest["layout"])
    return Stored(str(manifest["kind"]), layout, teaching, contents, np.array(manifest["check"], np.float64))
