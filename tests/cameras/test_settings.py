import pickle
import subprocess
import sys
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from roundsman.cameras.settings import CameraSettings


@pytest.mark.parametrize(
    "password", ["s3cret", "s3@cret", "s3/c?r#e:t", "1234/s3cret", "s3cret%", "s3 crét%ab", "@[s3]"]
)
def test_a_login_in_the_address_works_and_never_shows(password):
    settings = CameraSettings(url=f"RTSP://admin:{password}@camera.invalid:554/Streaming/Channels/101")
    assert (settings.username, settings.secret()) == ("admin", password)
    assert settings.url == settings.shown_url == "rtsp://camera.invalid:554/Streaming/Channels/101"
    assert "s3" not in f"{settings!r} {settings} {settings.model_dump()} {settings.model_dump_json()}"
    assert pickle.loads(pickle.dumps(settings)).secret() == password


@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_any_escaped_password_comes_back(password):
    assert CameraSettings(url=f"http://me:{quote(password, safe='')}@camera.invalid/a").secret() == password


@pytest.mark.parametrize(
    "path",
    ["/cgi-bin/api.cgi?cmd=Snap&user=a&password=s3cret&c=1", "/x?usr=a&PWD=s3@cret", "/user=a_password=s3cret_c=1"],
)
def test_a_password_in_the_path_is_sent_but_not_shown(path):
    settings = CameraSettings(url=f"http://camera.invalid{path}")
    assert settings.url == f"http://camera.invalid{path}"
    assert settings.shown_url.startswith("http://camera.invalid/")
    assert "cret" not in f"{settings!r} {settings.shown_url} {settings.model_dump_json()}"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"url": "rtps://admin:s3cret@camera.invalid/"}, "begins with http://"),
        ({"url": "rtsp:/admin:s3cret@camera.invalid/"}, "begins with"),
        ({"url": "admin:s3cret@camera.invalid"}, "begins with"),
        ({"url": "192.0.2.1/picture"}, "begins with"),
        ({"url": "http://admin:s3cret/camera.invalid"}, "needs a host"),
        ({"url": "http://admin:s3cret@"}, "needs a host"),
        ({"url": "http://admin:s3cret@[::1/"}, "needs a host"),
        ({"url": "usb://admin:s3cret@0"}, "no login"),
        ({"url": "genicam://"}, "name the camera"),
        ({"url": "D:\tilt"}, "Windows path"),
        ({"url": " "}, "empty"),
        ({"url": "http://a:s3cret@camera.invalid", "password_env": "X"}, "not both"),
        ({"url": "http://a:s3cret@camera.invalid", "username": "b"}, "different users"),
        ({"url": "http://a:s3cret@camera.invalid", "timeout": 0}, "greater than 0"),
        ({"url": "https://camera.invalid", "ca_file": "a.pem", "verify_tls": False}, "only one"),
    ],
)
def test_a_wrong_setting_is_refused_without_the_password(keys, cause):
    with pytest.raises(ValidationError, match=cause) as raised:
        CameraSettings(**keys)
    assert "s3cret" not in str(raised.value)


def test_which_addresses_push():
    pushing = ["posted", "incoming/line 1", r"D:\shots@2", r"\\nas\shots", "/srv/a:b", "genicam://Maker-1"]
    asked = ["http://camera.invalid", "rtsps://camera.invalid", "onvif://[::1]:80", "usb://0"]
    assert [CameraSettings(url=url).pushes for url in pushing + asked] == [True] * 6 + [False] * 4


def test_settings_load_no_decoder_and_no_client():
    code = "import sys, roundsman.cameras.settings; sys.exit(bool({'av', 'cv2', 'httpx2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
