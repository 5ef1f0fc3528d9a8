"""Writes a small site that has been used, with what its API answered.

    python -m tests.released.make_site tests/released/site-REVISION

Run it for each release whose database has a new revision, into a new folder; never replace what an earlier one wrote.
"""

import json
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

from roundsman.site.store.trends import summarise
from roundsman.site.users import Role
from tests.served import Running

MODELS = Path(__file__).parent / "format-1"
PASSWORD = "an old password"
SETTINGS = """\
[site]
name = "Old works"
timezone = "Europe/Berlin"

[storage]
keep_results = "100y"
keep_pictures = "100y"
keep_alarms = "100y"
min_free = 0

[cameras.dial]
url = "posted"

[cameras.floor]
url = "posted"

[points.pressure]
camera = "dial"
model = "models/gauge.rmodel"
location = "Hall A, pump 3"
alarm = { above = 2.0, deadband = 0.2, priority = "high" }

[points.leak]
camera = "floor"
model = "models/leak.rmodel"
location = "Hall A, floor"

[suppress.wash]
area = "Hall A"
signal = "hose"

[signals.hose]

[outputs.maintenance]
kind = "webhook"
url = "http://127.0.0.1:9/alarms"
enabled = false
"""
READS = ["/alarms/1", "/alarms/2", "/points/pressure/results", "/points/leak/results", "/results?serial=S1"]


def put_models(folder):
    (folder / "models").mkdir()
    for name in ("gauge", "leak"):
        shutil.copy(MODELS / f"{name}.rmodel", folder / "models")


def post(site, camera, picture, **query):
    return site.http.post(f"/cameras/{camera}/pictures", content=(MODELS / picture).read_bytes(), params=query).json()


def main(folder):
    folder.mkdir()
    (folder / "site.toml").write_text(SETTINGS)
    put_models(folder)
    with Running(folder) as site:
        site.site.users.add("shift-a", PASSWORD, Role.OPERATOR, "admin")
        post(site, "dial", "gauge.jpg", serial="S1")
        site.post("/alarms/1/acknowledge", note="Seen")
        while post(site, "floor", "leak.jpg")["items"][0]["verdict"] != "fail":
            time.sleep(1)
        summarise(site.site.store)
        answers = {path: site.http.get(path).json() for path in READS}
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
    with closing(sqlite3.connect(folder / "data" / "site.db")) as database:
        database.execute("VACUUM")
    shutil.rmtree(folder / "models")
    for name in ("reserve", "serve.lock"):
        (folder / "data" / name).unlink(missing_ok=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
