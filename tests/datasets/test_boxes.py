import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from roundsman.datasets.boxes import read_box_set
from roundsman.datasets.label_files import read_class_names, read_coco
from roundsman.errors import RoundsmanError

BOX = [20, 10, 60, 40]


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def picture(path, orientation=1):
    """Stored at 100 x 50, with BOX in white."""
    pixels = np.zeros((50, 100), np.uint8)
    pixels[10:40, 20:60] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, exif=exif)


def voc(box=BOX, size=(100, 50), name="clamp"):
    corners = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    sized = "<size><width>{}</width><height>{}</height></size>".format(*size)
    item = f"<object><name>{name}</name><bndbox>{corners}</bndbox></object>"
    return f"<annotation><filename>wrong.jpg</filename>{sized}{item}</annotation>"


def coco(name):
    images, annotation = (
        [{"id": 7, "file_name": name, "width": 100, "height": 50}],
        {"image_id": 7, "category_id": 3, "bbox": [20, 10, 40, 30]},
    )
    return json.dumps({"images": images, "annotations": [annotation], "categories": [{"id": 3, "name": "clamp"}]})


def boxes_of(folder):
    found = read_box_set(folder)
    return [
        [(found.classes[n], box) for n, box in zip(each.classes, each.xyxy.round().tolist(), strict=True)]
        for each in found.truth
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"Annotations/a.xml": voc()},
        {"images/a.XML": voc([60, "40,0", 20.2, 10], (0, 0), " clamp ")},
        {"a.xml": voc([40, 20, 120, 80], (200, 100))},
        {"labels/a.txt": "\ufeff1 0.4 0.5 0.4 0.6\r\n\r\n", "classes.txt": "wire\nclamp\n"},
        {"labels/a.txt": "0\t0,4\t0,5\t0,4\t0,6\t0,93", "data.yaml": "names:\n  0: clamp"},
        {"labels/a.txt": "1 0.2 0.2 0.6 0.3 0.4 0.8", "data.yaml": "names: [no, clamp]"},
        {"annotations/instances.json": coco("D:\\photos\\a.png"), "notes.json": "[]"},
    ],
    ids=range(7),
)
def test_every_form_gives_the_same_box(tmp_path, files):
    picture(tmp_path / "images/a.png")
    for name, text in files.items():
        put(tmp_path / name, text)
    assert boxes_of(tmp_path) == [[("clamp", BOX)]]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_drawn_on_a_photo_on_its_side_or_upright(tmp_path, orientation):
    picture(tmp_path / "a.png", orientation)
    upright = list(ImageOps.exif_transpose(Image.open(tmp_path / "a.png")).getbbox())
    for text in (voc(), voc(upright, (50, 100))):
        put(tmp_path / "a.xml", text)
        assert boxes_of(tmp_path) == [[("clamp", upright)]]


def test_empty_labels_mean_nothing_there_and_missing_or_wrong_ones_are_reported(tmp_path, caplog):
    labels = {
        "empty": "",
        "over": "0 0.85 0.5 0.4 0.6",
        "far": "0 1.3 0.5 0.4 0.6",
        "pixels": "0 40 25 40 30",
        "strange": "4 0.5 0.5 0.2 0.2",
    }
    for stem in (*labels, "missing"):
        picture(tmp_path / f"images/{stem}.png")
    for stem, text in labels.items():
        put(tmp_path / f"labels/{stem}.txt", text)
    with pytest.raises(RoundsmanError, match="class names"):
        read_box_set(tmp_path)
    put(tmp_path / "classes.txt", "clamp")
    assert boxes_of(tmp_path) == [[], [("clamp", [65, 10, 100, 40])]]
    for text in ("missing.png: has no labels", "mostly outside", "pixels.txt: is not YOLO: line 1", "has class 4"):
        assert text in caplog.text


def test_splits_keep_their_own_labels_though_names_repeat(tmp_path):
    for split, name in (("train", "a"), ("valid", "b"), ("test", "c")):
        picture(tmp_path / f"images/{split}/1.png")
        put(tmp_path / f"labels/{split}/1.xml", voc(name=name))
    picture(tmp_path / "images/train/2.png")
    picture(tmp_path / "images/test/2.png")
    put(tmp_path / "labels/test/2.xml", voc(name="c"))
    found = read_box_set(tmp_path)
    assert [
        [found.classes[each.classes[0]] for each in found.split(split).truth] for split in (None, "val", "test")
    ] == [["a"], ["b"], ["c", "c"]]


@pytest.mark.parametrize(("crowd", "kept"), [(0, 1), ("0", 1), (None, 1), (1, 0), ("1", 0), (True, 0)])
def test_a_crowd_is_known_whether_written_as_a_number_or_as_text(tmp_path, crowd, kept):
    box = {"image_id": "1", "category_id": "1", "bbox": ["1", "2", "3", "4"], "iscrowd": crowd}
    names = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "clamp"}]}
    put(tmp_path / "coco.json", json.dumps(names | {"annotations": [box]}))
    assert read_coco(tmp_path / "coco.json")["a.jpg"].boxes == [("clamp", (1, 2, 4, 6))] * kept


def test_a_slip_in_the_class_names_is_given_its_line(tmp_path):
    put(tmp_path / "data.yaml", "names:\n\t0: clamp\n")
    with pytest.raises(RoundsmanError, match="line 2: found character"):
        read_class_names(tmp_path / "data.yaml")
