import pytest

from roundsman import RoundsmanError
from roundsman.datasets.readings import load_readings


@pytest.fixture
def load(tmp_path):
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / name).touch()

    def load(text, encoding="utf-8"):
        (tmp_path / "known.csv").write_bytes(text.encode(encoding))
        return load_readings(tmp_path)

    return load


@pytest.mark.parametrize(
    "text",
    [
        "file,value\na.jpg,1.5\nb.jpg,-2\n",
        "\ufeffFile Name;Value (bar)\r\na.jpg;1,5\r\nb.jpg;-2\r\n;\r\n",
        "Round of 3 May\n\nvalue\tnote\tfile\n1.5\tok\tA.JPG\n\n\N{MINUS SIGN}2\t\t.\\b.jpg",
        'file, value\n"a.jpg", "1,5"\nc.jpg,\nfile,value\nb.jpg , -2e0 \n',
    ],
)
def test_tables_as_people_save_them(load, text):
    assert [(each.path.name, each.value) for each in load(text)] == [("a.jpg", 1.5), ("b.jpg", -2)]


def test_thousands_are_grouped_where_a_decimal_mark_follows(load):
    assert [each.value for each in load("file;value\na.jpg;1.250,5\nb.jpg;2,125\n")] == [1250.5, 2.125]


def test_zones_and_frames(load):
    (reading,) = load("file,frame,zone,value\na.jpg,12,inlet,1.250\n")
    assert (reading.frame, reading.zone, reading.value) == (12, "inlet", 1.25)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a.jpg,1.5\n", "needs a header"),
        ("file,value\n", "holds no readings"),
        ("file,value\na.jpg,high\n", "line 2: the value 'high'"),
        ("file,value\na.jpg,1,5\n", "line 2: has more cells"),
        ('file,value\na.jpg,"1,250"\n', "may mean 1.25 or 1250"),
        ("file;value\na.jpg;1.250\nb.jpg;2,5\n", "may mean"),
        ("file,value\nc.jpg,1\n", "line 2: there is no file"),
        ("file,value,value\na.jpg,1,2\n", "two columns"),
    ],
)
def test_what_is_unclear_is_refused(load, text, words):
    with pytest.raises(RoundsmanError, match=words):
        load(text)


def test_another_encoding_is_named(load):
    with pytest.raises(RoundsmanError, match="UTF-8"):
        load("file,value °C\na.jpg,1\n", "cp1252")
