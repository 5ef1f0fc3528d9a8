import re

import pytest

from roundsman.errors import RoundsmanError
from roundsman.site import editing
from roundsman.site.site import Site
from roundsman.site.sitefile import read_text

TEXT = """[site]
name = "Works"

[cameras.mast]  # by the gate
url = "http://127.0.0.1:{port}/picture?pwd=in-query"
username = "viewer"
password = "hunter22"

# The yard
[points.clamps]
camera = "mast"
kind = "thermal"  # for now
enabled = false
alarm.above = 60  # from the maker

# Last of all
"""


@pytest.fixture
def site(tmp_path, cameras):
    (tmp_path / "site.toml").write_text(TEXT.format(port=cameras.add("x", []).url.split(":")[2].split("/")[0]))
    with Site(tmp_path) as site:
        yield site


def test_changes_keep_comments_and_a_bad_one_changes_nothing(site):
    editing.put(site, "points", "clamps", {"kind": "thermal", "alarm": {"above": 60.0, "below": 5}}, "me")
    editing.put(site, "cameras", "drop box", {"url": "posted"}, "me", new=True)
    text = read_text(site.folder)
    assert all(comment in text for comment in ("# by the gate", "# for now", "60  # from the maker"))
    assert (site.settings.points["clamps"].alarm.below, "drop box" in site.settings.cameras) == (5, True)
    with pytest.raises(RoundsmanError, match=r'^every: "often" is not a duration'):
        editing.put(site, "points", "clamps", {"every": "often"}, "me")
    with pytest.raises(RoundsmanError, match="already a camera"):
        editing.put(site, "cameras", "MAST", {"url": "posted"}, "me", new=True)
    with pytest.raises(RoundsmanError, match="used by clamps"):
        editing.remove(site, "cameras", "mast", "me")
    assert read_text(site.folder) == text
    editing.remove(site, "points", "clamps", "me")
    editing.remove(site, "cameras", "mast", "me")
    assert (list(site.settings.cameras), site.settings.points) == (["drop box"], {})
    assert re.findall("#.*", read_text(site.folder)) == ["# The yard", "# Last of all"]


def test_stored_secrets_stay_with_their_own_camera(site):
    stored = site.settings.cameras["mast"]
    editing.put(site, "cameras", "mast", {"url": stored.shown_url, "timeout": "2s"}, "me")
    assert (site.settings.cameras["mast"].url, site.settings.cameras["mast"].secret()) == (stored.url, "hunter22")
    with pytest.raises(RoundsmanError, match="password again"):
        editing.put(site, "cameras", "mast", {"url": "http://192.0.2.1/picture"}, "me")
    editing.put(site, "cameras", "mast", {"url": "posted"}, "me")
    assert "hunter22" not in read_text(site.folder)
