import codecs

import pytest

from roundsman.errors import RoundsmanError
from roundsman.site.importing.applying import import_into_folder
from roundsman.site.importing.rows import EXAMPLE
from roundsman.site.sitefile import create_site, read_settings, read_text

SECRET = "Tr0ub4dor"
TABLE = f"""camera,address,make,username,password,point,kind,location,every,above
inlet,192.0.2.11,Hikvision,viewer,{SECRET},floor,leak,"Kläranlage, Rechen",30,
inlet,,,,,pressure,gauge,Hall,2.5,6.5
"""
GERMAN = TABLE.replace(",", ";").replace('"Kläranlage; Rechen"', "Kläranlage, Rechen").replace(".5", ",5")


@pytest.fixture
def folder(tmp_path):
    create_site(tmp_path / "site")
    return tmp_path / "site"


def imported(folder, table):
    preview = import_into_folder(folder, table if isinstance(table, bytes) else table.encode(), "t.csv", apply=True)
    assert SECRET not in repr(preview)
    return preview


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        codecs.BOM_UTF8 + GERMAN.replace("\n", "\r\n").encode(),
        GERMAN.replace(";", "\t").encode("utf-16"),
        "sep=;\nCameras, phase 2;;\n;;;\n" + GERMAN.replace("\n", ";;\n;;;;\n"),
        TABLE.replace("camera,address", " CAMERA ,IP Address")
        .replace("leak", "Leak")
        .replace("\ninlet,,", "\nINLET,,"),
        TABLE.replace(",30,", ",0:00:30,").replace("every", "Interval (s)").replace("\n", "\r"),
    ],
)
def test_tables_as_spreadsheets_save_them(folder, table):
    assert [line.outcome for line in imported(folder, table).lines] == ["new", "new"]
    settings = read_settings(folder)
    camera, (floor, pressure) = settings.cameras["inlet"], settings.points.values()
    assert (camera.url, camera.secret()) == ("http://192.0.2.11/ISAPI/Streaming/channels/101/picture", SECRET)
    assert (floor.kind, floor.location, floor.every, floor.gather) == ("leak", "Kläranlage, Rechen", 30, 86400)
    assert (pressure.camera, pressure.every, pressure.alarm.above, pressure.trial) == ("inlet", 2.5, 6.5, True)
    text = read_text(folder)
    assert text.startswith("# A Roundsman site.")
    assert [line.outcome for line in imported(folder, table).lines] == ["same", "same"]
    assert read_text(folder) == text


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,192.0.2.9,,,,p,leak,,,", "give it whole"),
        ("x,ftp://192.0.2.9/a,,,,p,leak,,,", "address begins with"),
        ("x,rtsp://192.0.2.9/a,,,,p,puddle,,,", "kind: it should be"),
        ("x,rtsp://192.0.2.9/a,,,,p,leak,,,3", "need a gauge or thermal point"),
        ("x,rtsp://192.0.2.9/a,,,,p,,,,", "needs a `model`"),
        (f"x,rtsp://192.0.2.9/a,,,,p,leak,,{SECRET},", "every: the cell is not a duration"),
        (f"x,rtsp://192.0.2.9/a,,,,p,gauge,,,{SECRET}", "above: the cell is not a plain number"),
        (f"x,rtsp://u:{SECRET}@192.0.2.9/a,,,,p,leak,Hall,A,5,1", "more cells than the header"),
        ("x,rtsp://192.0.2.9/a,,u,1.23457E+11,p,leak,,,", "rounded it as a number"),
        ("x,rtsp://192.0.2.9/a,,,,<b>p</b>,leak,,,", "point: a name is"),
        ("x,rtsp://192.0.2.9/a,,,,Floor,leak,,,", "line 2 has this point already"),
        ("inlet,rtsp://192.0.2.9/a,,,,p,leak,,,", "line 2 gives this camera another address"),
        (f'x,rtsp://192.0.2.9/a,,,,p,leak,"Hall,,\ny,,,u,{SECRET},q,leak,",,', "a quote that is not closed"),
        (f"x,rtsp://192.0.2.9/a,,,u,{SECRET},p,leak,,,", "kind: it should be"),
        ("inlt,,,,,p,leak,,,", 'there is no camera "inlt"; did you mean "inlet"?'),
    ],
)
def test_a_bad_row_is_named_and_changes_nothing_else(folder, row, cause):
    *sound, bad = imported(folder, TABLE + row).lines
    assert (bad.line, bad.outcome, [line.outcome for line in sound]) == (4 + row.count("\n"), "refused", ["new", "new"])
    assert cause in bad.problem
    assert (list(read_settings(folder).cameras), list(read_settings(folder).points)) == (
        ["inlet"],
        ["floor", "pressure"],
    )


def test_a_later_table_changes_only_what_it_gives_and_no_password_moves_to_another_host(folder):
    imported(folder, TABLE)
    changed, moved = imported(folder, "point,camera,address,below\npressure,,,1\n,inlet,rtsp://192.0.2.99/a,").lines
    assert (changed.outcome, changed.changes, "password again" in moved.problem) == ("changed", ("alarm",), True)
    settings = read_settings(folder)
    assert (settings.points["pressure"].alarm.above, settings.points["pressure"].alarm.below) == (6.5, 1)
    assert "192.0.2.11" in settings.cameras["inlet"].url


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (b"", "needs a header"),
        (TABLE.encode("cp1252"), "save it as 'CSV UTF-8'"),
        (b"PK\3\4", "is a workbook"),
        (b"camera,url,address\na,b,c", "two columns for url"),
        (b"camera,url\n" + b"a,b\n" * 2001, "from 1 to 2,000"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_file_is_refused_whole(folder, table, cause):
    with pytest.raises(RoundsmanError, match=f"^t.csv: .*{cause}"):
        imported(folder, table)


def test_the_command_previews_unless_told_to_apply(folder, tmp_path, run):
    (tmp_path / "t.csv").write_text(EXAMPLE + f"x,,,u,{SECRET},p,leak,,\n")
    text, preview = read_text(folder), run("import", folder, tmp_path / "t.csv")
    assert (preview.status, read_text(folder), SECRET in preview.out + preview.err) == (2, text, False)
    assert "4     refused  p" in preview.out
    assert "Imported into" in run("import", folder, tmp_path / "t.csv", "--apply").out
    assert list(read_settings(folder).points) == ["inlet-1-floor", "inlet-2-floor"]
