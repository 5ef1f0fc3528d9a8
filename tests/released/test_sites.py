"""Sites as earlier versions left them still open whole, and carry on where they were."""

import json
import shutil
from pathlib import Path

import pytest

from tests.released.make_site import PASSWORD, post, put_models
from tests.served import Running


def holds(now, then):
    """A later version may add keys."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


@pytest.mark.parametrize("kept", sorted(Path(__file__).parent.glob("site-*")), ids=lambda path: path.name)
def test_a_kept_site_opens(kept, tmp_path):
    put_models(folder := shutil.copytree(kept, tmp_path / "site"))
    with Running(folder) as site:
        for path, answer in json.loads((kept / "answers.json").read_text()).items():
            assert holds(site.http.get(path).json(), answer), path
        assert site.http.get("/alarms/1/evidence/raw").status_code == 200
        assert site.get("/points/pressure/totals", start="2020-01-01")["failed"] == 1
        assert site.site.users.log_in("shift-a", PASSWORD, "here")
        assert post(site, "floor", "leak.jpg")["items"][0]["verdict"] == "fail"  # at once, as the leak still stands
        assert [alarm["state"] for alarm in site.alarms()] == ["unacknowledged", "acknowledged"]
