import threading

import pytest

from roundsman.datasets.boxes import read_box_set
from roundsman.datasets.folders import class_folders, good_and_bad
from roundsman.errors import RoundsmanError
from roundsman.site.teaching import examples as module
from roundsman.site.teaching.examples import PLAIN, Examples, Labelled, Origin
from roundsman.site.teaching.lesson import Lesson, Subject
from roundsman.site.teaching.uploads import as_example, read_upload
from tests.teaching import plate


@pytest.fixture
def of(tmp_path):
    return lambda kind: Examples(tmp_path, Subject("p", kind), threading.RLock(), Lesson)


def test_the_folder_is_one_that_the_command_line_reads(of):
    parts, boxed = of("anomaly"), of("detect")
    for seed, label in enumerate(["good", "Good", "dent", None]):
        parts.add(plate("good", seed), Origin.UPLOADED, seed, label)
    assert {k: len(v) for k, v in good_and_bad(parts.folder / "pictures").items()} == {None: 2, "dent": 1}
    parts.relabel(parts.listed()[2].id, None)
    assert list(class_folders(parts.folder / "pictures")) == ["good"]

    boxed.add(plate("pits", 0), Origin.UPLOADED, 0, PLAIN, [Labelled("pit", (0.1, 0.2, 0.5, 0.6))])
    boxed.add(plate("good", 0), Origin.UPLOADED, 1, PLAIN)
    boxed.add(plate("good", 1), Origin.UPLOADED, 2, None)
    read = read_box_set(boxed.folder / "pictures")
    assert (read.classes, [each.xyxy.round().tolist() for each in read.truth]) == (("pit",), [[[20, 40, 100, 120]], []])
    assert boxed.lacking() == 5


def test_a_confirmed_fault_is_never_among_the_good(of):
    parts, picture = of("classify"), plate("pits", 0)
    earlier = parts.add(picture, Origin.CAPTURED, 1, "good")
    fault = parts.add(picture, Origin.CONFIRMED, 2, "pits", number=7)
    parts.add(picture, Origin.REJECTED, 3, "good", number=8)  # the same picture in another alarm
    assert [each.label for each in parts.listed()] == [None, "pits", None]
    for example in (earlier, fault):
        with pytest.raises(RoundsmanError, match="confirmed fault"):
            parts.relabel(example.id, "OK")
    with pytest.raises(RoundsmanError, match="already"):
        parts.add(picture, Origin.UPLOADED, 4, "good")
    with pytest.raises(RoundsmanError, match="cannot pass"):
        parts.set_lesson(Lesson(good=("Pits",)))

    boxed = of("detect")
    fault = boxed.add(picture, Origin.CONFIRMED, 1, PLAIN, [Labelled("pit", (0, 0, 1, 1))], 7)
    with pytest.raises(RoundsmanError, match="confirmed fault"):
        boxed.relabel(fault.id, PLAIN, [])
    assert boxed.add(plate("pits", 1), Origin.CONFIRMED, 2, PLAIN, [], 8).label is None


@pytest.mark.parametrize("label", ["../../x", "a/b", ".hidden", "test", "masks", "", "x" * 99])
def test_a_label_is_a_plain_folder(of, tmp_path, label):
    with pytest.raises(RoundsmanError, match="cannot be a label"):
        of("classify").add(plate("good", 0), Origin.UPLOADED, 0, label)
    assert not list(tmp_path.iterdir())


def test_a_class_of_one_picture_is_left_out_and_holds_up_no_teaching(of, tmp_path):
    parts = of("classify")
    for seed, label in enumerate(["good", "good", "pits", "pits", "crazing"]):
        assert parts.lacking() == max(0, 4 - seed)
        parts.add(plate(label, seed), Origin.UPLOADED, seed, label)
    assert parts.copy_to(tmp_path / "copy") == ["crazing"]
    assert list(class_folders(tmp_path / "copy")) == ["good", "pits"]


def test_at_the_limit_only_a_fault_is_still_kept(of, monkeypatch):
    monkeypatch.setattr(module, "MAX_EXAMPLES", 1)
    parts = of("anomaly")
    parts.add(plate("good", 0), Origin.UPLOADED, 0, "good")
    with pytest.raises(RoundsmanError, match="limit"):
        parts.add(plate("good", 1), Origin.UPLOADED, 1, "good")
    parts.add(plate("pits", 1), Origin.CONFIRMED, 2, "pits", number=1)
    assert len(parts.listed()) == 2


def test_a_table_of_temperatures_is_kept_exactly_and_rubbish_is_named():
    table = "\n".join(";".join(f"{20 + x},{y}" for x in range(12)) for y in range(10)).encode()
    assert read_upload(as_example(table, "mast.CSV"), "").thermal.celsius[3, 4] == pytest.approx(24.3)
    with pytest.raises(RoundsmanError, match=r"^notes\.jpg: not a JPEG"):
        as_example(b"hello", "notes.jpg")
