import pytest
from hypothesis import given
from hypothesis import strategies as st

from roundsman.errors import RoundsmanError
from roundsman.settings import format_duration, parse_duration
from roundsman.site.plans import plan_site
from roundsman.site.sitefile import parse_settings, read_settings, read_text

SOUND = """\
[site]
name = "北厂"

[cameras.pump-room]
url = "http://viewer:hunter2@127.0.0.1:9/picture"

[points.pressure]
camera = "pump-room"
model = 'MODEL'
every = "2s"
alarm = { above = 6.0, priority = "high" }

[points.clamps]
camera = "pump-room"
kind = "thermal"
zones = { a = [0.1, 0.2, 0.3, 0.5] }
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("every", "evry", 'line 10: points.pressure.evry: there is no such key; did you mean "every"?'),
        ("above", "Above", 'line 11: points.pressure.alarm.Above: there is no such key; did you mean "above"?'),
        ("[points.clamps]", "[point.clamps]", 'line 13: point: there is no such key; did you mean "points"?'),
        ('"2s"', '"2 parsecs"', 'line 10: points.pressure.every: "2 parsecs" is not a duration'),
        ('"2s"', "2s", "(at line 10, column 10); text and durations go between quotes"),
        ('"2s"', "true", "is not a duration"),
        ('"2s"', "\u201c2s\u201d", "use plain quotes"),
        ("every = ", "every =\xa0", "a no-break space"),
        ("6.0", "nan", "points.pressure.alarm.above: it should be a finite number"),
        ("6.0", "6.0, below = 7", "no value is normal"),
        ("6.0", '6.0, zone = "a"', 'line 11: points.pressure.alarm: there is no zone "a"'),
        ('"high"', '"urgent"', "it should be 'low', 'medium', 'high' or 'critical'"),
        ('camera = "pump-room"\nm', 'camera = "pumproom"\nm', 'line 8: points.pressure.camera: there is no camera "p'),
        ('camera = "pump-room"\nm', "m", "line 7: points.pressure: it needs `camera`"),
        ("'MODEL'", "'gone.rmodel'", "gone.rmodel: the model cannot be read"),
        ("'MODEL'", '"C:\\models\\a.rmodel"', "write a Windows path with /"),
        ('every = "2s"', 'kind = "leak"', "they are gauge and leak"),
        ('every = "2s"', "zones = { a = [0, 0, 1, 1] }", '`zones` belongs to kind = "thermal"'),
        ("0.3, 0.5", "30, 50", "line 13: points.clamps: zone 'a' lies outside the picture"),
        ('kind = "thermal"', 'kind = "thermal"\nalarm.grade = "serious"', 'has no grade "serious"; choose among'),
        ("[points.clamps]", '[points."a/b"]', "a name is up to 64 letters"),
        ('name = "北厂"', 'timezone = "Berlin"', "Europe/Berlin"),
        ('viewer:hunter2@127.0.0.1:9/picture"', '127.0.0.1"\npassword_env = "NOT_SET"', "NOT_SET is not set"),
        ('/picture"', '/picture"\npasword = "hunter2"', 'did you mean "password"?'),
        ('/picture"', "/picture", "is not valid TOML"),
        (
            "[site]",
            '[suppress.a]\narea = "Inlet"\nfrom = "6:00"\nto = "7:00"\n[site]',
            'no point is in the area "Inlet"',
        ),
        (SOUND, "", "is empty"),
    ],
)
def test_a_mistake_is_refused_with_its_place(tmp_path, dial, old, new, message):
    assert old in SOUND
    with pytest.raises(RoundsmanError) as refusal:
        plan_site(tmp_path, SOUND.replace(old, new).replace("MODEL", dial.model))
    assert str(refusal.value).startswith(str(tmp_path / "site.toml"))
    assert message in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_moving_a_pin_leaves_the_camera_s_plan_as_it_was(tmp_path, dial):
    edits = ("", "pin = [0.5, 0.5]\nlocation = 'Mast 12'", "limit_c = 80")
    first, pinned, limited = (plan_site(tmp_path, SOUND.replace("MODEL", dial.model) + each).cameras for each in edits)
    assert first == pinned != limited


def test_limits_on_a_point_without_values_are_refused(tmp_path, steel):
    with pytest.raises(RoundsmanError, match="need a gauge or thermal point"):
        plan_site(tmp_path, SOUND.replace("MODEL", str(steel / "steel.rmodel")))


def test_a_file_as_windows_and_people_write_it_reads_the_same(tmp_path):
    typed = SOUND.replace('"2s"', '" 2 Seconds"').replace("high", "HIGH").replace('"thermal"', '"Thermal"')
    (tmp_path / "site.toml").write_bytes(typed.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_settings(tmp_path) == parse_settings(tmp_path, SOUND)
    (tmp_path / "site.toml").write_bytes(SOUND.encode("gbk"))
    with pytest.raises(RoundsmanError, match="save it again as UTF-8"):
        read_text(tmp_path)


@pytest.mark.parametrize(
    ("typed", "seconds"), [(2, 2), (0.5, 0.5), ("500ms", 0.5), ("1h 30m", 5400), ("1.5 d", 129600)]
)
def test_durations(typed, seconds):
    assert parse_duration(typed) == parse_duration(format_duration(seconds)) == seconds


@given(st.integers(0, len(SOUND)), st.integers(0, 12), st.text("[]{}=\"'.,\n\\-0a# ", max_size=4))
def test_any_slip_of_the_keys_is_read_or_refused_clearly(tmp_path_factory, at, cut, typed):
    folder = tmp_path_factory.getbasetemp()
    try:
        message = str(folder / "site.toml") * bool(parse_settings(folder, SOUND[:at] + typed + SOUND[at + cut :]))
    except RoundsmanError as error:
        message = str(error)
    assert message.startswith(str(folder / "site.toml"))
