from types import SimpleNamespace

import pytest

from roundsman.cameras.camera import CameraError, Fault
from roundsman.cameras.documents import parse
from roundsman.cameras.onvif_head import OnvifHead
from roundsman.cameras.presets import Position
from roundsman.cameras.soap import DEVICE
from roundsman.demo.cameras import Turret


@pytest.mark.parametrize("skew_s", [0, 7200, -56 * 365 * 86400])
def test_the_largest_profile_is_fetched_whatever_the_clock(add, connect, jpegs, skew_s):
    simulated = add(clock_skew_s=skew_s, username="a&b", password="<s3cret>{é}")
    camera = connect(simulated.onvif_url, simulated)
    assert camera.fetch().decode().source == simulated.url  # on our host, not the one that it gave out
    before = simulated.requests
    assert camera.fetch().data == jpegs[1]
    assert simulated.requests == before + 1


def test_a_profile_is_chosen_by_name(add, connect):
    simulated = add()
    assert "/102/" in connect(simulated.onvif_url, simulated, profile="SUBstream").fetch().decode().source
    with pytest.raises(CameraError, match='no profile "third"; it has "microphone", "subStream"'):
        connect(simulated.onvif_url, simulated, profile="third").fetch()


@pytest.mark.parametrize("media", [(1,), (2,), (1, 2)])
@pytest.mark.parametrize("logins", [("token",), ("digest",), ("token", "digest")])
@pytest.mark.parametrize("hides_clock", [False, True])
def test_cameras_of_each_age_give_their_largest_profile(add, connect, media, logins, hides_clock):
    simulated = add(onvif_media=media, onvif_logins=logins, hides_clock=hides_clock)
    assert connect(simulated.onvif_url, simulated).fetch().decode().source == simulated.url


def test_a_wrong_clock_that_is_not_told_leaves_digest(add, connect):
    simulated = add(hides_clock=True, clock_skew_s=7200)
    assert connect(simulated.onvif_url, simulated).fetch().data


@pytest.mark.parametrize(("logins", "spent"), [(("token",), 3), (("digest",), 2), (("token", "digest"), 4)])
def test_three_tries_of_a_wrong_password_lock_nothing_and_the_next_finds_it_mended(add, connect, logins, spent):
    simulated = add(onvif_logins=logins, fault="password")
    camera = connect(simulated.onvif_url, simulated)
    for _ in range(3):
        with pytest.raises(CameraError, match="refused the name or password") as raised:
            camera.take(camera.deadline())
    assert (raised.value.fault, simulated.wrong_passwords, simulated.locked) == (Fault.REFUSED, spent, False)
    simulated.fault = None
    if logins == ("digest",):  # it is the token's turn
        with pytest.raises(CameraError):
            camera.take(camera.deadline())
    assert camera.fetch().data


def test_a_wrong_password_is_not_tried_again_soon(add, connect):
    simulated = add()
    camera = connect(simulated.onvif_url, simulated, password="wrong")
    for _ in range(9):
        with pytest.raises(CameraError, match="refused the name or password"):
            camera.fetch()
    assert simulated.wrong_passwords == 2  # once in each way


def test_a_viewer_who_may_not_turn_the_camera_is_told_so_and_can_still_look(add, connect, jpegs):
    simulated = add(turret=Turret({"a": jpegs}), may_turn=False)
    camera = connect(simulated.onvif_url, simulated)
    with pytest.raises(CameraError, match=r"may not turn.*Operator"):
        camera.fetch(preset="a")
    assert camera.fetch().data


@pytest.mark.parametrize(
    ("preset_space", "status_space", "position"),
    [
        ("", "PositionGenericSpace", Position(90, 45, 0)),
        ("SphericalPositionSpaceDegrees", "SphericalPositionSpaceDegrees", Position(0.5, 0.5, 0)),
        ("PositionGenericSpace", "SphericalPositionSpaceDegrees", None),
        ("DigitalPositionSpace", "DigitalPositionSpace", None),
    ],
)
def test_a_position_is_read_in_the_space_that_it_names(preset_space, status_space, position):
    def call(url, service, name, *_):
        outer, inner, space = (
            ("Preset", "PTZPosition", preset_space) if name == "GetPresets" else ("PTZStatus", "Position", status_space)
        )
        named = f'space="http://www.onvif.org/ver10/tptz/PanTiltSpaces/{space}"' * bool(space)
        aim = f'<PanTilt x="0.5" y="0.5" {named}/><Zoom x="85" space="/PositionSpaceMillimeter"/>'
        return parse(f"<Body><{outer}><{inner}>{aim}</{inner}></{outer}></Body>".encode())

    head = OnvifHead(SimpleNamespace(call=call), "", "", float)
    head.presets()
    assert head.status().position == position


@pytest.mark.parametrize(
    ("url", "own", "offered", "reached"),
    [
        ("onvif://a.test:8080", "http://10.0.0.1/", "http://10.0.0.1:80/x?y", "http://a.test:8080/x?y"),
        ("onvif://a.test", "http://10.0.0.1/", "https://10.0.0.1/x", "https://a.test/x"),
        ("onvifs://a.test:8443", "https://10.0.0.1/", "https://10.0.0.1:443/x", "https://a.test:8443/x"),
        ("onvifs://a.test", "https://10.0.0.1/", "https://10.0.0.1:444/x", "https://a.test:444/x"),
        ("onvifs://a.test", "https://10.0.0.1/", "http://10.0.0.1:81/x", "https://a.test/x"),
        ("onvif://[::1]", "http://10.0.0.1/", "rtsp://me:pw@10.0.0.1:8554/x", "rtsp://[::1]:8554/x"),
    ],
)
def test_an_offered_address_is_put_on_our_host_and_never_made_less_private(connect, url, own, offered, reached):
    assert connect(url)._reachable(offered, {DEVICE: own}) == reached


def test_it_recovers_from_an_outage(add, connect, eventually):
    simulated = add()
    camera = connect(simulated.onvif_url, simulated)
    camera.fetch()
    simulated.fault = "drop"
    with pytest.raises(CameraError):
        camera.fetch()
    simulated.fault = None
    eventually(camera.fetch)


def test_what_a_camera_lacks_is_named(add, connect, server):
    with pytest.raises(CameraError, match="switch ONVIF on"):
        connect(f"onvif://127.0.0.1:{server.server_port}").fetch()
    with pytest.raises(CameraError, match="asks for a name and password"):
        connect(add().onvif_url).fetch()
    with pytest.raises(CameraError, match="neither a snapshot nor a stream"):
        connect(add(gives_snapshots=False, auth=None).onvif_url).fetch()
    with pytest.raises(CameraError, match="HTTP 404"):
        connect(add(gives_snapshots="dead address", auth=None).onvif_url).fetch()
    with pytest.raises(CameraError, match="begins with file://"):
        connect(add(stream_url="file:///a.mp4", auth=None).onvif_url, prefer="stream").fetch()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "document", ['<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "<a>", '<?xml version="1.0" encoding="x"?><a/>']
)
def test_xml_with_entities_or_damage_is_refused(document, encoding):
    with pytest.raises(CameraError, match="not the XML"):
        parse(document.encode(encoding))
