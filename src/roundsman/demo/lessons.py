"""Teaching the demo's models from its own cameras, as the console would, so that each can be taught again there."""

import logging
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from roundsman.demo.scenery.pump_hall import FLOOR_ZONE
from roundsman.demo.views import Views
from roundsman.inspections import teach
from roundsman.scenes import panel
from roundsman.site.teaching.examples import PICTURES, Examples, Origin
from roundsman.site.teaching.lesson import Lesson, Subject
from roundsman.site.teaching.versions import Versions

log = logging.getLogger(__name__)

STEEL_CLASSES = ("good", "scratches", "patches", "pits", "inclusion")

Pictures = Iterator[tuple[str, bytes]]  # each with its label


def teach_plant(folder: Path, views: Views) -> None:
    """Only what has not been taught before."""
    for pump in views.halls:
        dry = (("dry", views.snapshot(views.halls[pump].picture() * (0.95 + n / 80))) for n in range(8))
        _teach(folder, Subject(f"pump-{pump}-floor", "leak"), Lesson(zones={"floor": FLOOR_ZONE}), dry)
        dials = (("dial", views.gauge(pump, value)) for value in (1.5, 4.2, 7.8))
        _teach(folder, Subject(f"pump-{pump}-pressure", "gauge"), Lesson(), dials)
    panels = (("good", views.panel(None)) for _ in range(32))
    _teach(folder, Subject("door-trim", "anomaly"), Lesson(zones=dict(panel.ZONES)), panels)
    steels = ((label, views.steel(label)) for label in STEEL_CLASSES for _ in range(40))
    _teach(folder, Subject("hot-strip", "classify"), Lesson(), steels)


def _teach(folder: Path, subject: Subject, lesson: Lesson, pictures: Pictures) -> None:
    lock = threading.RLock()
    versions, examples = Versions(folder, subject, lock), Examples(folder, subject, lock, Lesson)
    if versions.listed():
        return
    log.info("Teaching %s", subject)
    shutil.rmtree(examples.folder, ignore_errors=True)  # as an interrupted start left it
    examples.set_lesson(lesson)
    added = [examples.add(data, Origin.CAPTURED, time.time(), label) for label, data in pictures]
    model = teach(subject.kind, examples.folder / PICTURES, **lesson.options(subject.kind, set()))
    model.save(taught := examples.folder / "first.rmodel")
    versions.add(taught, "the demo", model.teaching.summary, [each.digest for each in added if examples.is_good(each)])
    taught.unlink()
