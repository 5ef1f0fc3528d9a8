"""What the tests of teaching share."""

import math
from functools import cache

import numpy as np

from roundsman.frames.pictures import to_jpeg
from roundsman.scenes.floor import FloorScene
from roundsman.scenes.steel import render_steel
from roundsman.site.teaching.apart import NICE_VARIABLE
from tests.served import eventually

EAGER = {NICE_VARIABLE: "0"}  # or teaching would wait for whatever else the machine is testing
TAUGHT_MS = 300_000
PIVOT = (330 / 640, 230 / 480)  # of the `dial` fixture


def on_dial(bar):
    """Where that value's tick is, in fractions of the picture."""
    angle = math.radians(-132 + 27 * bar)
    return PIVOT[0] + 122 * math.sin(angle) / 640, PIVOT[1] - 122 * math.cos(angle) / 480


def marked(factor=1):
    """A lesson whose marks make the dial read so many times its value."""
    return {"pivot": PIVOT, "marks": [{"value": bar * factor, "at": on_dial(bar)} for bar in (0, 5, 10)], "unit": "bar"}


@cache
def plate(label, seed):
    return to_jpeg(render_steel(np.random.default_rng(seed), label), 92)


@cache
def floor(leak=0.0, count=6):
    return [to_jpeg(FloorScene(size=(240, 136)).frame(n, leak=leak).pixels, 92) for n in range(count)]


def upload(site, point, data, **query):
    answer = site.http.post(f"/points/{point}/examples/pictures", content=data, params=query)
    assert answer.is_success, answer.text
    return answer.json()


def finished(site, teaching):
    def over():
        return (now := site.get(f"/teachings/{teaching['id']}"))["state"] not in ("waiting", "running") and now

    return eventually(over, 600)


def taught(site, point, query=""):
    """The number of the new version."""
    job = finished(site, site.post(f"/points/{point}/teach{query}"))
    assert job["state"] == "done", job
    return job["version"]


def click(page, role, name):
    page.get_by_role(role, name=name, exact=True).click()


def press(page, name):
    click(page, "button", name)


def drop(page, *files):
    """Each is a name and its contents."""
    given = [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in files]
    with page.expect_file_chooser() as asked:
        page.locator(".drop").click()
    asked.value.set_files(given)


def give(page, pictures):
    """Upload examples, and wait until they show."""
    before = page.locator(".example").count()
    drop(page, *((f"{before + number}.jpg", picture) for number, picture in enumerate(pictures)))
    eventually(lambda: page.locator(".example").count() == before + len(pictures))
