"""Seeded damage to files of every sort that is read. For a longer run than the tests':

python -m tests.hostile.capped tests.hostile.mutations:pictures 20000 SEED 2>/dev/null
"""

import copy
import io
import json
import random
import re
import zipfile
from functools import partial
from itertools import islice

import numpy as np
from PIL import Image

import roundsman
from roundsman.datasets.boxes import read_box_set
from roundsman.datasets.readings import load_readings
from roundsman.frames import read_frames
from tests.frames.test_hikvision import answer
from tests.frames.test_video import write_video
from tests.frames.thermal.test_flir import SCENE, fff, radiometric_jpeg
from tests.hostile.capped import ROOT

RELEASED = sorted((ROOT / "tests" / "released").glob("format-*/*.rmodel"))
PIXELS = np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8)
WORDS = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\xff\xff\x7f\x7f", b"\0\0\xc0\x7f", b"\1\0\0\0")
TEXTS = (b"", b"-1", b"0", b"1e38", b"1e308", b"1e999", b"nan", b"inf", b"9" * 400, b"null", b"[]", b"{}", b'"', b"\0")
VALUES = (0, -1, 1, 1e-9, 30_000, 10**9, 10**30, 1e300, "x", None, [], {})


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 5))):
        at, words = rng.randrange(len(data) + 1), list(re.finditer(rb"[\w.]+", data[:2000]))
        at = at % 300 if rng.random() < 0.4 else at  # headers matter most
        match rng.randrange(7):
            case 0:
                del data[at:]
            case 1:
                data[at : at + 1] = rng.randbytes(1)
            case 2:
                data[at & ~1 : (at & ~1) + 4] = rng.choice(WORDS)
            case 3:
                del data[at : at + rng.randrange(40)]
            case 4:
                data[at:at] = data[at : at + rng.randrange(40)] * rng.choice((1, 100))
            case _ if words:
                data[slice(*rng.choice(words).span())] = rng.choice(TEXTS)
    return bytes(data)


def _cases(folder, samples, read, count, seed):
    """Each sample is read as it is, and then `count` damaged ones in all."""
    for name, data in samples.items():
        (folder / name).write_bytes(data)
    for name in samples:
        read(folder / name)
    for number in range(count):
        rng = random.Random(f"{seed}/{number}")
        name = rng.choice(sorted(samples))
        (folder / name).write_bytes(damaged(samples[name], rng))
        yield f"{name}, case {number}", partial(read, folder / name)
        (folder / name).write_bytes(samples[name])


def _saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def _decode(path):
    frames = list(islice(read_frames(path), 50))
    assert frames
    assert all(frame.pixels.dtype == np.uint8 and frame.pixels.size for frame in frames)


def _survey(path):
    for frame in islice(read_frames(path), 50):
        result = roundsman.read_thermal(frame)
        json.dumps(result.to_dict(), allow_nan=False)
        assert result.verdict == "unknown" or -150 < result.value < 3000


def pictures(folder, count, seed):
    image, exif = Image.fromarray(PIXELS), Image.Exif()
    exif[0x0112] = 6
    several = {"save_all": True, "append_images": [image.rotate(90)]}
    deep = Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 16)
    samples = {
        "a.jpg": _saved(image, "JPEG", exif=exif),
        "b.jpg": _saved(image.convert("CMYK"), "JPEG", progressive=True),
        "c.png": _saved(image.convert("RGBA"), "PNG", **several),
        "d.png": _saved(deep, "PNG"),
        "e.tif": _saved(image, "TIFF", compression="tiff_lzw", **several),
        "f.tif": _saved(deep, "TIFF"),
        "g.gif": _saved(image, "GIF", **several),
        "h.webp": _saved(image, "WEBP", **several),
        "i.bmp": _saved(image.convert("P"), "BMP"),
    }
    return _cases(folder, samples, _decode, count, seed)


def videos(folder, count, seed):
    samples = {name: write_video(folder / name, 4).read_bytes() for name in ("a.mp4", "b.mkv", "c.avi", "d.ts")}
    return _cases(folder, samples, _decode, count, seed)


def thermal(folder, count, seed):
    rows = [[f"{value:.2f}" for value in row] for row in SCENE[6:14, 16:24]]
    np.save(array := io.BytesIO(), SCENE)
    samples = {
        "a.fff": fff(),
        "b.seq": fff(payload="png") + fff(payload="png", time_s=1),
        "c.jpg": radiometric_jpeg(fff(order=">"), 6),
        "d.csv": ("Unit: °C\nFrame 1" + "".join(f",{','.join(row)}\n" for row in rows)).encode(),
        "e.csv": "\n".join(";".join([str(n), *row]).replace(".", ",") for n, row in enumerate(rows)).encode(),
        "f.tif": _saved(Image.fromarray(SCENE), "TIFF"),
        "g.npy": array.getvalue(),
        "h.bin": answer(),
        "i.bin": answer(bytes(range(100, 112)), temperatureDataLength=2, scale=100, offset=0),
    }
    return _cases(folder, samples, _survey, count, seed)


def labels(folder, count, seed):
    corners = "".join(f"<{tag}>{n}</{tag}>" for tag, n in (("xmin", 2), ("ymin", 3), ("xmax", 20), ("ymax", 21)))
    size = "<size><width>32</width><height>24</height></size>"
    coco = {
        "images": [{"id": 1, "file_name": "c.png", "width": 32, "height": 24}],
        "categories": [{"id": 7, "name": "nut"}],
        "annotations": [{"image_id": 1, "category_id": 7, "bbox": [2, 3, 18, 18]}],
    }
    samples = {
        "a.xml": f"<annotation>{size}<object><name>nut</name><bndbox>{corners}</bndbox></object></annotation>",
        "b.txt": "0 0.5 0.5 0.3 0.3\n1 0.1 0.1 0.5 0.1 0.5 0.5\n",
        "data.yaml": "names:\n  0: nut\n  1: bolt\n",
        "all.json": json.dumps(coco),
    }
    for name in "abc":
        Image.fromarray(PIXELS).save(folder / f"{name}.png")

    def read(path):
        for boxes in read_box_set(path.parent).truth:
            assert ((boxes.xyxy >= 0) & (boxes.xyxy <= 32)).all()

    return _cases(folder, {name: text.encode() for name, text in samples.items()}, read, count, seed)


def readings(folder, count, seed):
    (folder / "a.png").touch()
    samples = {
        "a.csv": b"file,value,frame\na.png,1.5,0\nA.PNG,2,1\n",
        "b.csv": "File;Value\na.png;1,5".encode("utf-16"),
    }
    return _cases(folder, samples, load_readings, count, seed)


def _places(value, path=()):
    """Every place in a JSON value, but only the first two of a list."""
    inner = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    return [path] * bool(path) + [place for key, each in inner for place in _places(each, (*path, key))]


def models(folder, count, seed):
    """Each value in each manifest, and each array, is replaced in turn; `count` of these changes are tried."""

    def use(source, name, path, value):
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(folder / "m.rmodel", "w") as new:
            for member in old.namelist():
                data = old.read(member)
                if member == name == "manifest.json":
                    holder = manifest = json.loads(data)
                    for key in path[:-1]:
                        holder = holder[key]
                    holder[path[-1]] = copy.deepcopy(value)
                    data = json.dumps(manifest)
                elif member == name:
                    np.save(buffer := io.BytesIO(), value(np.atleast_1d(np.load(io.BytesIO(data)))))
                    data = buffer.getvalue()
                new.writestr(member, data)
        model = roundsman.load(folder / "m.rmodel")
        result = model.watch().inspect(source.with_suffix(".jpg"), 0.0, explain=True)
        json.dumps([model.summary, result.to_dict()], allow_nan=False)

    changes = []
    for source in RELEASED:
        with zipfile.ZipFile(source) as archive:
            places = [each for each in _places(json.loads(archive.read("manifest.json"))) if "record" not in each[:-1]]
            arrays = [name for name in archive.namelist() if name.endswith(".npy")]
        changes += [(source, "manifest.json", place, value) for place in places for value in VALUES]
        reshapes = (lambda a: a[:0], lambda a: a[:1], lambda a: a[None], lambda a: a.astype("f8") + 99)
        changes += [(source, name, number, each) for name in arrays for number, each in enumerate(reshapes)]
    for source, name, path, value in random.Random(seed).sample(changes, min(count, len(changes))):
        yield f"{source.name} {name} {path} = {value!r:.20}", partial(use, source, name, path, value)
