import pytest

from roundsman.cameras.camera import CameraError, Fault
from roundsman.cameras.documents import parse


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
    with pytest.raises(CameraError, match='no profile "third"; it has "subStream", "mainStream"'):
        connect(simulated.onvif_url, simulated, profile="third").fetch()


def test_a_wrong_password_is_tried_once(add, connect):
    simulated = add()
    camera = connect(simulated.onvif_url, simulated, password="wrong")
    for _ in range(9):
        with pytest.raises(CameraError, match="refused the name or password") as raised:
            camera.fetch()
    assert (raised.value.fault, simulated.wrong_passwords) == (Fault.REFUSED, 1)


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
    with pytest.raises(CameraError, match="begins with file://"):
        connect(add(stream_url="file:///a.mp4", auth=None).onvif_url, prefer="stream").fetch()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "document", ['<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "<a>", '<?xml version="1.0" encoding="x"?><a/>']
)
def test_xml_with_entities_or_damage_is_refused(document, encoding):
    with pytest.raises(CameraError, match="not the XML"):
        parse(document.encode(encoding))
