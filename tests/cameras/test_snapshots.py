import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from roundsman.cameras.camera import CameraError, Fault
from roundsman.cameras.polled import Retries
from roundsman.cameras.snapshots import _jpegs
from roundsman.demo.cameras import CameraServer
from roundsman.errors import UnreadableError
from roundsman.frames import read_frame


@contextmanager
def answering(*answers):
    """A server that sends these bytes, one for each request. Gives its address and the headers that it got."""
    heard, left = [], list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers)
            with suppress(OSError):
                self.wfile.write(left.pop(0))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/picture", heard
        finally:
            server.shutdown()


def http(status, headers="", body=b""):
    return f"HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}\r\n".encode() + body


@pytest.mark.parametrize("auth", ["digest", "digest-sha256", "basic"])
def test_after_one_challenge_a_frame_is_one_request(add, connect, jpegs, auth):
    simulated = add(auth=auth, password="p@ss:/wörd #1", opaque="")
    camera = connect(simulated.url.replace("//", "//viewer:p@ss:/wörd #1@"))
    assert [camera.fetch().data for _ in range(4)] == jpegs
    assert simulated.requests == 5
    assert camera.fetch().decode().source == simulated.url


def test_one_connection_serves_and_a_dropped_one_or_an_old_nonce_costs_no_frame(connect, jpegs):
    with CameraServer() as server:
        simulated = server.add("a", jpegs)
        camera = connect(simulated.url, simulated)
        camera.fetch()
        (connection,) = server.connections
        camera.fetch()
        assert server.connections == {connection}
        connection.shutdown(socket.SHUT_RDWR)
        simulated.nonce = "another"
        assert camera.fetch().data == jpegs[2]


def test_an_old_nonce_turned_down_with_no_new_challenge_is_no_wrong_password(connect, jpegs):
    first, second = (http(401, f'WWW-Authenticate: Digest realm="a", nonce="{n}", qop="auth"\r\n') for n in (1, 2))
    with answering(first, http(200, body=jpegs[0]), http(401), second, http(200, body=jpegs[1])) as (url, heard):
        camera = connect(url, username="me", password="s3cret")
        assert [camera.fetch().data for _ in range(2)] == jpegs[:2]
    assert "Authorization" not in heard[3]
    assert 'nonce="2"' in heard[4]["Authorization"]


def test_a_nonce_that_is_stale_at_once_is_no_wrong_password(connect, jpegs):
    offers = [
        http(401, f'WWW-Authenticate: Digest realm="a", nonce="{n}", qop="auth", opaque="", stale={stale}\r\n')
        for n, stale in enumerate(('"FALSE"', "TRUE"))
    ]
    with answering(*offers, *(http(200, body=jpeg) for jpeg in jpegs[:2])) as (url, heard):
        camera = connect(url, username="me", password="s3cret")
        assert [camera.fetch().data for _ in range(2)] == jpegs[:2]
    for count, headers in enumerate(heard[2:], 1):
        assert all(part in headers["Authorization"] for part in ('nonce="1"', f"nc={count:08}", 'opaque=""'))


@pytest.mark.parametrize(
    "offers",
    [
        'Basic realm="a"\r\nWWW-Authenticate: Digest realm="a", nonce="1", qop="auth"',
        'Basic realm="b, Digest c", Digest realm="a", qop="auth,auth-int", nonce="1", NTLM',
        'Digest realm="a", nonce="1", algorithm=SHA-512-256\r\nWWW-Authenticate: Digest realm="a", nonce="1"',
    ],
)
def test_a_digest_that_is_known_is_preferred_and_nothing_is_volunteered(connect, jpegs, offers):
    offers = f"WWW-Authenticate: {offers}\r\n"
    with answering(http(401, offers), http(200, body=jpegs[0])) as (url, heard):
        assert connect(url, username="me", password="s3cret").fetch().data == jpegs[0]
    assert [headers.get("Authorization", "")[:6] for headers in heard] == ["", "Digest"]


@pytest.mark.parametrize("auth", ["digest", "basic"])
def test_a_wrong_password_is_not_tried_again_soon(add, connect, auth):
    simulated = add(auth=auth)
    camera = connect(simulated.url, simulated, password="s3cret")
    for _ in range(20):
        with pytest.raises(CameraError, match=r"refused the name or password.*lock.*waits 1m") as raised:
            camera.fetch()
    assert raised.value.fault == Fault.REFUSED
    assert simulated.wrong_passwords == 1


def test_a_recorder_s_channels_do_not_each_try_a_wrong_password(add, connect):
    recorder = add()
    for channel in range(8):
        with pytest.raises(CameraError, match="refused"):
            connect(recorder.url.replace("/101/", f"/{channel + 1}01/"), recorder, password="the old one").fetch()
    assert recorder.wrong_passwords == 2
    assert connect(recorder.url, recorder).fetch()


def test_a_mended_password_recovers_and_a_lock_out_is_named(add, connect, eventually):
    simulated = add(fault="password")
    camera = connect(simulated.url, simulated, retry_refused_after="10ms")
    with pytest.raises(CameraError, match="refused"):
        camera.fetch()
    simulated.fault = None
    eventually(camera.fetch)
    simulated.locked_until = float("inf")
    with pytest.raises(CameraError, match="has locked this machine out"):
        camera.fetch()


@pytest.mark.parametrize(("fault", "most_tries", "longest_s"), [(Fault.REFUSED, 3, 1860), (Fault.UNREACHABLE, 370, 5)])
def test_waits_grow_to_a_cap_and_never_end(fault, most_tries, longest_s):
    now, tries = 0.0, []
    retries = Retries(60, lambda: now)
    while now < 4 * 3600:
        with suppress(CameraError):
            retries.check()
            tries.append(now)
            retries.failed(CameraError("no", fault))
        now += 0.5
    assert sum(each < 1800 for each in tries) <= most_tries
    assert max(np.diff(tries)) == longest_s
    assert tries[-1] >= now - longest_s


@pytest.mark.parametrize("fault", ["drop", "hang", "trickle"])
def test_a_camera_that_does_not_answer_is_unreachable_and_recovers(add, connect, eventually, fault):
    simulated = add(fault=fault)
    camera = connect(simulated.url, simulated, timeout=0.4)
    with pytest.raises(CameraError) as raised:
        camera.fetch()
    assert raised.value.fault == Fault.UNREACHABLE
    simulated.fault = None
    assert eventually(camera.fetch).decode().size == (320, 240)


def test_closing_ends_a_fetch_that_waits(add, connect, eventually):
    simulated = add(fault="hang")
    camera = connect(simulated.url, simulated, timeout=120)
    with ThreadPoolExecutor() as pool:
        fetch = pool.submit(camera.fetch)
        eventually(lambda: simulated.requests)
        camera.close()
        assert isinstance(fetch.exception(60), CameraError)


@pytest.mark.parametrize("fault", ["rubbish", "cut-off"])
def test_a_damaged_picture_is_no_frame(add, connect, fault):
    simulated = add(fault=fault)
    with pytest.raises(UnreadableError, match="damaged"):
        connect(simulated.url, simulated).fetch().decode()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (http(200, body=b"\xef\xbb\xbf\n<!DOCTYPE html>"), "web page.*snapshot address"),
        (http(404), "404.*check the path"),
        (http(200, "Content-Length: 99999999999\r\n"), "limit of 64 MB"),
        (http(200, body=bytes(2**26 + 1)), "limit of 64 MB"),
        (http(200, "Content-Length: 100\r\n", b"short"), "broke off"),
        (b"RTSP/1.0 400 Bad Request\r\n\r\n", "does not speak HTTP"),
        (http(401, "WWW-Authenticate: Digest rubbish\r\n"), "challenge is damaged"),
        (http(401, "WWW-Authenticate: NTLM\r\n"), "other than Digest or Basic"),
        (http(302, "Location: http://[\r\n"), "does not allow|redirects to"),
        (http(200, "Content-Type: multipart/x-mixed-replace\r\n", b"--x\r\n"), "MJPEG stream ended"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_answer_is_explained(connect, answer, cause):
    with answering(answer) as (url, _), pytest.raises(CameraError, match=cause):
        connect(url, username="me", password="s3cret").fetch()


def test_no_login_and_no_camera_are_explained(add, connect, dead_port):
    with pytest.raises(CameraError, match="none is set"):
        connect(add().url).fetch()
    with pytest.raises(CameraError, match=f"127.0.0.1:{dead_port} cannot be reached: connection refused"):
        connect(f"http://me:s3cret@127.0.0.1:{dead_port}/?pwd=s3cret").fetch()


def test_a_redirect_is_followed_only_on_the_same_host(add, connect):
    simulated = add(auth="basic")
    elsewhere = simulated.url.replace("127.0.0.1", "localhost")
    with answering(*(http(302, f"Location: {url}\r\n") for url in (elsewhere, simulated.url))) as (url, _):
        camera = connect(url, simulated)
        with pytest.raises(CameraError, match="redirects to http://localhost"):
            camera.fetch()
        assert simulated.requests == 0
        assert camera.fetch().data


def test_proxy_variables_are_ignored(add, connect, monkeypatch, dead_port):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{dead_port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert connect(add(auth=None).url).fetch().data


def test_mjpeg_passes_over_the_picture_at_hand(add, connect, jpegs):
    simulated = add()
    assert connect(simulated.mjpeg_url, simulated).fetch().data == jpegs[1]


@pytest.mark.parametrize("size", [1, 7, 5000, 10**6])
def test_mjpeg_is_cut_rightly_whatever_the_chunks_and_thumbnails(jpegs, size):
    thumbnail = b"\xff\xe1\0\x0a\xff\xd8\xff\xda\0\0\xff\xd9"
    pictures = [jpeg[:2] + thumbnail + jpeg[2:] for jpeg in jpegs[:2]]
    stream = b"".join(b"--x\r\n\r\n" + picture + b"\r\n" for picture in pictures)
    assert list(_jpegs(stream[at : at + size] for at in range(0, len(stream), size))) == pictures


@pytest.mark.parametrize(
    ("served", "keys", "cause"),
    [
        ("named", {}, "not trusted"),
        ("named", {"ca_file": "named.pem"}, None),
        ("named", {"certificate_file": "other.pem"}, "not trusted"),
        ("other", {"ca_file": "other.pem"}, "not trusted"),
        ("other", {"certificate_file": "other.pem"}, None),
        ("other", {"verify_tls": False}, None),
        ("other", {"ca_file": "other.key"}, "other.key: is not a certificate"),
        ("other", {"ca_file": "gone.pem"}, "gone.pem: cannot be read"),
    ],
)
def test_tls_is_verified(connect, jpegs, certificates, served, keys, cause):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / f"{served}.pem", certificates / f"{served}.key")
    keys = {key: value and str(certificates / value) for key, value in keys.items()}
    with CameraServer(tls=context) as server:
        simulated = server.add("a", jpegs)
        for url in simulated.url, simulated.onvif_url:
            if cause is None:
                assert connect(url, simulated, **keys).fetch().data in jpegs
            else:
                with pytest.raises(CameraError, match=cause):
                    connect(url, simulated, **keys).fetch()
                assert simulated.requests == 0


@pytest.mark.parametrize("depth", [2, 4])
def test_temperatures_come_through_and_frozen_ones_do_not(add, connect, depth):
    celsius = np.random.default_rng(0).uniform(-30, 500, (12, 16))
    simulated = add([celsius], temperature_bytes=depth)
    shot = connect(simulated.thermal_url, simulated).fetch()
    for frame in shot.decode(), read_frame(shot.data):
        np.testing.assert_allclose(frame.thermal.celsius, celsius, atol=0.011)
    simulated.fault = "frozen"
    with pytest.raises(CameraError, match=r"frozen|no whole answer"):
        connect(simulated.thermal_url, simulated, timeout=0.8).fetch()


def test_a_closed_shutter_is_waited_out(add, connect, eventually):
    simulated = add([np.eye(8)], fault="frozen")
    with ThreadPoolExecutor() as pool:
        fetch = pool.submit(connect(simulated.thermal_url, simulated).fetch)
        eventually(lambda: simulated.frames_sent > 1)
        simulated.fault = None
        assert fetch.result().decode().thermal
