"""Getting frames to teach from: one now, or some from every hour of a day."""

from __future__ import annotations

import logging
import threading
from typing import TYPE_CHECKING

from roundsman.errors import RoundsmanError
from roundsman.frames import read_frame
from roundsman.records import PointStatus, Quality
from roundsman.result import Verdict
from roundsman.site import pictures
from roundsman.site.judges.untaught import NOT_TAUGHT
from roundsman.site.teaching.examples import PLAIN, Examples, Origin
from roundsman.site.teaching.uploads import as_example
from roundsman.site.trial import take_shot
from roundsman.vision.quality import unusable

if TYPE_CHECKING:
    from roundsman.site.site import Site
    from roundsman.site.teaching.teacher import Teacher

log = logging.getLogger(__name__)

TURNS = 36  # of one gathering. A leak model reads 48 dry frames, which leaves room for rejected alarms
LOOK_EVERY_S = 0.5


def capture(site: Site, name: str) -> bytes:
    """The file of a frame of now. A camera that its watcher holds or turns is asked through that watcher."""
    point = site.points.plan(name).settings
    camera = site.settings.cameras[point.camera]
    is_held = camera.pushes or bool(point.preset) or camera.scheme == "usb"
    if point.camera not in site.plan.cameras or not (is_held or (point.enabled and not point.is_taught)):
        return pictures.as_file(take_shot(camera, site.folder, point.preset))
    site.points.watched(name)
    reason = "no picture has come yet" if camera.pushes else site.points.trigger(name).result.reason
    if (data := site.points.frame_file(name)) is None:
        raise RoundsmanError(f"{point.camera}: {reason}")
    return data


def gathered(examples: Examples) -> set[int]:
    """The turns that have their frame."""
    return {example.number for example in examples.listed() if example.origin is Origin.GATHERED}


class Gatherer:
    """A point's `gather` is cut into turns by the clock, and each turn keeps one frame.

    So the files alone say what is left to do, and a turn that was missed is made up at the same hour of the next day.
    """

    def __init__(self, site: Site, teacher: Teacher) -> None:
        self._site, self._teacher, self._stopped = site, teacher, threading.Event()
        self._settled: dict[str, int] = {}  # the turn, counted from 1970, in which each point needs nothing more
        self._seen: dict[str, int] = {}  # the result whose frame was last looked at
        self._thread = threading.Thread(target=self._run, name="roundsman-gatherer", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopped.wait(LOOK_EVERY_S):
            for name, point in self._site.settings.points.items():
                if point.gather and point.enabled and not self._stopped.is_set():
                    try:
                        self._gather(name, point.gather / TURNS)
                    except RoundsmanError as error:
                        log.debug("%s: no frame is gathered: %s", name, error)
                    except Exception:
                        log.exception("a fault in Roundsman itself, while gathering frames")

    def _gather(self, name: str, turn_s: float) -> None:
        site, latest = self._site, getattr(self._site.recorder.heard.get(name), "latest", None)
        if latest is None or self._seen.get(name) == latest.id:
            return
        self._seen[name], turn = latest.id, int(latest.time / turn_s)
        if self._settled.get(name) == turn or not self._is_normal(site.points.status(name)):
            return
        known = self._teacher.part_types(name)
        if known and (latest.part_type or "").casefold() not in map(str.casefold, known):
            return
        examples = self._teacher.examples(self._teacher.subject(name, latest.part_type if known else None))
        if turn % TURNS not in gathered(examples):
            if (data := site.points.frame_file(name)) is None or unusable(read_frame(data).pixels):
                return
            # A floor is dry and a dial is a dial; what passes on a line must be sorted by somebody.
            label = {"leak": "dry", "gauge": PLAIN}.get(examples.subject.kind)
            examples.add(as_example(data), Origin.GATHERED, latest.time, label, number=turn % TURNS)
        self._settled[name] = turn

    def _is_normal(self, status: PointStatus) -> bool:
        """Not during a wash-down or an alarm, and not on a disk that is running out."""
        recorder = self._site.recorder
        untaught = status.quality is Quality.UNKNOWN and status.reason == NOT_TAUGHT
        sound = untaught or (status.verdict is Verdict.PASS and not any(alarm.active for alarm in status.alarms))
        return sound and recorder.ledger.keeps_routine_pictures and not recorder.suppressions.covers(status.area)
