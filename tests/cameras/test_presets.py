from functools import partial

import cv2
import numpy as np
import pytest

from roundsman.cameras import presets
from roundsman.cameras.camera import CameraError, Shot
from roundsman.cameras.presets import Mover, Position, Preset, Status, choose
from roundsman.demo.cameras import Turret
from roundsman.demo.cameras import turret as simulation
from roundsman.frames import Frame

NAMES = ("Oil level", "SF6 <bay 2>", "Tap changer")


@pytest.fixture
def turret(view):
    return partial(Turret, {name: [view(seed, 0), view(seed, 1)] for seed, name in enumerate(NAMES)})


def error_from(shot, pixels):
    return np.abs(shot.decode().grey - Frame(pixels).grey.astype(int)).mean()


@pytest.mark.parametrize("address", ["url", "onvif_url"])
def test_a_camera_is_moved_by_name_or_number(add, connect, turret, view, address):
    head = turret(travel_s=0.2, focus_s=0.1)
    simulated = add(head.picture, turret=head)
    camera = connect(getattr(simulated, address), simulated, move_timeout=60)
    assert error_from(camera.fetch(preset="sf6 <bay 2>"), view(1)) < 3
    assert error_from(camera.fetch(preset="3"), view(2)) < 3
    with pytest.raises(CameraError, match='no preset "Oil"; it has 1 "Oil level", 2 "SF6 <bay 2>", 3 "Tap changer"'):
        camera.fetch(preset="Oil")
    assert head.moves == 2


@pytest.mark.parametrize("address", ["url", "onvif_url"])
def test_a_miss_that_the_camera_admits_is_an_error(add, connect, turret, monkeypatch, address):
    monkeypatch.setattr(presets, "START_S", 0.1)
    head = turret(travel_s=0, admits_misses=True)
    head.misses += ["neighbour"]
    simulated = add(head.picture, turret=head)
    with pytest.raises(CameraError, match='not at preset 1 "Oil level"'):
        connect(getattr(simulated, address), simulated).fetch(preset="1")


@pytest.mark.parametrize("name", ["Remote reboot", "Auto-flip", "Call patrol 1", "Night mode", "Start auto scan"])
def test_a_preset_that_is_a_command_is_not_called(name):
    with pytest.raises(CameraError, match="is a command"):
        choose("94", [Preset("94", name)])


@pytest.mark.parametrize(
    ("picture", "head_at"),
    [
        ("ContentMgmt/StreamingProxy/channels/301/picture", "ContentMgmt/PTZCtrlProxy/channels/3"),
        ("Streaming/channels/1202/picture", "PTZCtrl/channels/12"),
        ("Thermal/channels/2/thermometry/jpegPicWithAppendData", "PTZCtrl/channels/1"),
        ("Thermal/channels/7/thermometry/jpegPicWithAppendData", "PTZCtrl/channels/7"),
    ],
)
def test_the_head_that_is_turned_is_that_of_the_channel_in_view(add, connect, turret, picture, head_at):
    head = turret(travel_s=0, focus_s=0, isapi_path=f"ISAPI/{head_at}")
    simulated = add(head.picture, turret=head)
    connect(f"http://{simulated.address}/ISAPI/{picture}", simulated, move_timeout=60).fetch(preset="2")
    assert head.at == NAMES[1]


def test_a_fixed_camera_has_no_presets(add, connect):
    simulated = add()
    for url in simulated.url, simulated.onvif_url, "usb://0":
        with pytest.raises(CameraError, match=r"no presets|needs an onvif://"):
            connect(url, simulated).fetch(preset="1")


class Rig:
    """The simulated head without the network, on a clock that only moves when the camera waits."""

    def __init__(self, head, monkeypatch):
        self.head, self.now, self.picture = head, 2.0**27, head.picture
        monkeypatch.setattr(presets, "time", self)
        monkeypatch.setattr(simulation, "time", self)
        self.mover = Mover(self.take, self.pause, 20)

    def monotonic(self):
        return self.now

    def pause(self, seconds):
        self.now += seconds

    def take(self):
        frame = Frame(self.picture())
        return Shot(self.now, lambda: frame)

    def presets(self):
        return [
            Preset(str(n + 1), name, Position(5 * n, 0, 0) if self.head.tells_status else None)
            for n, name in enumerate(NAMES)
        ]

    def go_to(self, preset):
        self.head.go_to(int(preset.token))

    def status(self):
        return Status(position=Position(self.head.reported_pan_deg, 0, 0) if self.head.tells_status else None)


@pytest.mark.parametrize("tells_status", [True, False])
@pytest.mark.parametrize(
    ("start_s", "travel_s", "focus_s"), [(0, 0.05, 0), (1.2, 0.5, 0.3), (0.3, 6, 0.5), (0, 1, 2.5)]
)
def test_the_frame_is_of_the_preset_still_and_sharp(
    turret, view, monkeypatch, tells_status, start_s, travel_s, focus_s
):
    rig = Rig(turret(start_s=start_s, travel_s=travel_s, focus_s=focus_s, tells_status=tells_status), monkeypatch)
    for number in 2, 3, 1, 1:
        assert error_from(rig.mover.take_at(str(number), rig), view(number - 1)) < 3


def test_a_focus_that_starts_late_is_waited_for(turret, view, monkeypatch):
    rig = Rig(turret(), monkeypatch)
    rig.mover.take_at("1", rig)
    focused = rig.now + 1.5
    rig.picture = lambda: view(0) if rig.now > focused else cv2.GaussianBlur(view(0), (0, 0), 3)
    assert error_from(rig.mover.take_at("1", rig), view(0)) < 1


def test_steam_in_part_of_the_view_is_no_motion_but_endless_motion_is_an_error(turret, view, monkeypatch):
    rig = Rig(turret(), monkeypatch)
    rig.picture = lambda: np.vstack([view(int(rig.now * 100))[:70], view(0)[70:]])
    assert rig.mover.take_at("1", rig)
    rig.picture = lambda: view(int(rig.now * 100))
    with pytest.raises(CameraError, match="no still, sharp picture 20s after being sent to preset 1"):
        rig.mover.take_at("1", rig)


def test_being_turned_away_while_focusing_is_an_error(turret, view, monkeypatch):
    rig = Rig(turret(), monkeypatch)
    rig.picture = lambda: rig.head.go_to(3) or rig.head.picture()
    with pytest.raises(CameraError, match="not at preset 1"):
        rig.mover.take_at("1", rig)


def test_a_name_wins_over_a_number_and_twins_are_refused():
    listed = [Preset("1", "2"), Preset("2", "Dial"), Preset("3", "dial")]
    assert choose("2", listed).token == "1"
    with pytest.raises(CameraError, match='several presets are named "Dial"'):
        choose("Dial", listed)
