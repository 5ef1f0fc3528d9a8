"""Label files in Pascal VOC, YOLO and COCO form, as tools write them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import yaml

from roundsman.errors import UnreadableError
from roundsman.limits import MAX_CLASS_LIST_BYTES, MAX_COCO_BYTES, MAX_LABEL_BYTES, MAX_PIXELS

Corners = tuple[float, float, float, float]
FRACTIONS = (1.0, 1.0)


@dataclass(frozen=True)
class Labels:
    """One picture's boxes, in the coordinates of a picture of `size`; None if the file does not say."""

    file: Path
    size: tuple[float, float] | None
    boxes: list[tuple[str, Corners]]


@contextmanager
def reading(path: Path, form: str, most_bytes: int = MAX_LABEL_BYTES) -> Iterator[bytes]:
    """The file's bytes. What goes wrong in parsing them is reported with its name."""
    try:
        if path.stat().st_size > most_bytes:
            raise UnreadableError(str(path), f"is over the limit of {most_bytes / 2**20:g} MB for {form}")
        if not path.is_file():
            raise UnreadableError(str(path), "is a folder, a pipe or a device, not a file")
        yield path.read_bytes()
    except OSError as error:
        raise UnreadableError(str(path), f"cannot be read: {error.strerror}") from error
    except MemoryError:
        raise UnreadableError(str(path), "is too large for this machine's memory") from None
    except UnicodeError as error:
        raise UnreadableError(str(path), "is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, SyntaxError, yaml.YAMLError) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0][:200]
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            detail = f"line {error.problem_mark.line + 1}: {error.problem}"
        raise UnreadableError(str(path), f"is not {form}: {detail}") from error


def _number(text: object) -> float:
    """Some tools write decimals in the computer's own locale."""
    number = float(str(text).replace(",", "."))
    if not abs(number) <= MAX_PIXELS:
        raise ValueError(f"'{text}' is no place in a picture")
    return number


def read_voc(path: Path) -> Labels:
    """Its <filename> is often wrong, so it is not read: the label file's own name says which picture it is for."""
    with reading(path, "Pascal VOC") as data:
        root, boxes = ElementTree.fromstring(data.strip() or b"<annotation/>"), []
        if root.tag != "annotation":
            raise ValueError(f"it starts with <{root.tag}>")
        for item in root.findall("object"):
            name = (item.findtext("name") or "").strip()
            corners = [item.findtext(f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
            if not name or None in corners:
                raise ValueError("an <object> lacks its name or a corner")
            x0, y0, x1, y1 = map(_number, corners)
            boxes.append((name, (x0, y0, x1, y1)))
        width, height = (_number(root.findtext(f"size/{tag}") or 0) for tag in ("width", "height"))
        return Labels(path, (width, height) if min(width, height) >= 1 else None, boxes)


def read_yolo(path: Path, names: Sequence[str]) -> Labels:
    """A line is a class and a box's centre and size, perhaps with a confidence, or a class and a polygon."""
    with reading(path, "YOLO") as data:
        boxes = []
        for count, line in enumerate(data.decode("utf-8-sig").splitlines(), 1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            label, *numbers = map(_number, line.split())
            if len(numbers) < 4 or max(map(abs, numbers)) > 2:
                raise ValueError(f"line {count} needs a class and four fractions of the picture")
            if label not in range(len(names)):
                raise ValueError(f"line {count} has class {label:g}, but {len(names)} are named")
            if len(numbers) < 6:
                x, y, width, height = numbers[:4]
                numbers = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            xs, ys = numbers[:-1:2], numbers[1::2]
            boxes.append((names[int(label)], (min(xs), min(ys), max(xs), max(ys))))
        return Labels(path, FRACTIONS, boxes)


def read_class_names(path: Path) -> list[str]:
    with reading(path, "a list of class names", MAX_CLASS_LIST_BYTES) as data:
        if path.suffix.lower() not in (".yaml", ".yml"):
            return [line.strip() for line in data.decode("utf-8-sig").splitlines() if line.strip()]
        # Every value stays text: a class may be called "no" or "on".
        names = (yaml.load(data, yaml.BaseLoader) or {})["names"]
        names = [names[str(number)] for number in range(len(names))] if isinstance(names, dict) else names
        if not isinstance(names, list) or not all(isinstance(name, str) and name for name in names):
            raise ValueError("'names' must list them")
        return names


def read_coco(path: Path) -> dict[str, Labels]:
    """By each picture's path as the file gives it. Empty for JSON that is about something else."""
    with reading(path, "COCO", MAX_COCO_BYTES) as data:
        document = json.loads(data)
        if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
            return {}
        names = {str(category["id"]): str(category["name"]).strip() for category in document["categories"]}
        if any(category["name"] in (None, "") for category in document["categories"]):
            raise ValueError("a category has no name")
        by_name, by_id = {}, {}
        for image in document["images"]:
            width, height = (_number(image.get(key) or 0) for key in ("width", "height"))
            labels = Labels(path, (width, height) if min(width, height) >= 1 else None, [])
            by_name[image["file_name"].replace("\\", "/")] = by_id[str(image["id"])] = labels
        for item in document["annotations"]:
            if str(item.get("iscrowd")).lower() not in ("1", "1.0", "true"):  # some tools write "0" as text
                x, y, width, height = map(_number, item["bbox"])
                by_id[str(item["image_id"])].boxes.append(
                    (names[str(item["category_id"])], (x, y, x + width, y + height))
                )
        return by_name
