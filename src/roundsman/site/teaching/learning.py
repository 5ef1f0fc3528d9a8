"""What operators say of alarms and results, turned into examples."""

from __future__ import annotations

import logging
import threading
from contextlib import suppress
from time import time
from typing import TYPE_CHECKING

from sqlalchemy import func, select

from roundsman.errors import BusyError, NotFoundError, RoundsmanError, UnreadableError
from roundsman.records import Action, AlarmEvent, Cause, Record
from roundsman.result import Result, Verdict
from roundsman.site.events import Event
from roundsman.site.history import result_file
from roundsman.site.settings import Point
from roundsman.site.store.alarms import Entry
from roundsman.site.store.results import read_result
from roundsman.site.store.tables import alarms, journal, pictures
from roundsman.site.teaching.examples import PLAIN, Example, Examples, Labelled, Origin
from roundsman.site.teaching.uploads import as_example

if TYPE_CHECKING:
    from roundsman.site.site import Site
    from roundsman.site.teaching.teacher import Teacher

log = logging.getLogger(__name__)

JUDGEMENTS = (Action.CONFIRMED, Action.REJECTED)
OWNER, PART = "site", "learnt"  # where the memory holds the last line of the journal that was learnt from
AGAIN_S = 60.0  # after the disk or the database would not take an example
UNNAMED = {"anomaly": "fault", "leak": "wet"}


class Learner:
    """It follows the journal, and not events, so that no judgement is lost to a restart."""

    def __init__(self, site: Site, teacher: Teacher) -> None:
        self._site, self._teacher = site, teacher
        self._lock, self._wake, self._stopped = threading.Lock(), threading.Event(), False
        self._unsubscribe = site.events.subscribe(self._hear)
        self._thread = threading.Thread(target=self._run, name="roundsman-learner", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._unsubscribe()
        self._stopped = True
        self._wake.set()
        self._thread.join()

    def catch_up(self) -> None:
        with self._lock:
            site = self._site
            last = site.recorder.ledger.memory.get(OWNER, {}).get(PART, 0)
            with site.store.read() as connection:
                if last > (connection.scalar(select(func.max(journal.c.id))) or 0):
                    last = 0  # the journal has been emptied by age, and counts from the start again
                judged = select(journal).join(alarms, alarms.c.id == journal.c.alarm_id).order_by(journal.c.id)
                wanted = journal.c.id > last, journal.c.action.in_(JUDGEMENTS), alarms.c.cause == Cause.INSPECTION
                lines = connection.execute(judged.where(*wanted)).all()
            for line in lines:
                if self._stopped:
                    return
                self._learn(line.alarm_id, line.time, Origin(line.action))
                site.recorder.note(memory={(OWNER, PART): line.id})

    def mark_wrong(self, result_id: int, who: str, faulty: bool | None = None, label: str | None = None) -> Example:
        """`faulty` and `label` say what the picture really shows; without them, the opposite of its verdict."""
        record = read_result(self._site.store, result_id)
        examples, verdict = self.examples_for(record), record.result.verdict
        self.catch_up()
        if label and faulty is None:
            faulty = not examples.lesson.passes(label.strip())
        if faulty is None and examples.subject.kind == "gauge":
            faulty = False  # it was misread
        if faulty is None and verdict is Verdict.UNKNOWN:
            raise RoundsmanError(f"result {result_id} is unknown, so say whether its picture shows a fault")
        faulty = verdict is Verdict.PASS if faulty is None else faulty
        if label and examples.lesson.passes(label.strip()) == faulty:
            raise RoundsmanError(f'the label "{label[:80]}" {"passes" if faulty else "fails"}, which says otherwise')
        if not faulty and any(e.origin is Origin.CONFIRMED and e.number == result_id for e in examples.listed()):
            raise RoundsmanError(f"result {result_id} raised an alarm that was confirmed; reject that alarm instead")
        data, origin = result_file(self._site.store, result_id), Origin.FAULTY if faulty else Origin.SOUND
        example = _add(self._site.points.plan(record.point).settings, examples, record, data, origin, label)
        note = f"{record.point}: result {result_id} shows {label or ('a fault' if faulty else 'no fault')}"
        self._site.recorder.note(Entry(time(), "result marked wrong", who, note))
        return example

    def examples_for(self, record: Record) -> Examples:
        by_type = self._site.points.plan(record.point).settings.models
        return self._teacher.examples(self._teacher.subject(record.point, record.part_type if by_type else None))

    def _hear(self, event: Event) -> None:
        if isinstance(event, AlarmEvent) and event.action in JUDGEMENTS:
            self._wake.set()

    def _run(self) -> None:
        while not self._stopped:
            self._wake.clear()
            try:
                self.catch_up()
            except (RoundsmanError, OSError) as error:
                log.error("a judged alarm is not yet an example: %s", error)
            except Exception:
                log.exception("a fault in Roundsman itself, while learning from an alarm")
            self._wake.wait(0 if self._stopped else AGAIN_S)

    def _learn(self, alarm_id: int, judged_at: float, origin: Origin) -> None:
        """From the evidence that the operator saw: an alarm that worsens or comes back gets another."""
        store, seen = self._site.store, (pictures.c.alarm_id == alarm_id) & (pictures.c.time <= judged_at)
        query = select(pictures).where(seen, pictures.c.result_id.is_not(None)).order_by(pictures.c.time.desc())
        with store.read() as connection:
            if (row := connection.execute(query.limit(1)).first()) is None:
                return
        record = Record(row.result_id, row.point, row.time, Result(Verdict.FAIL))
        with suppress(NotFoundError):  # evidence outlasts its result
            record = read_result(store, row.result_id)
        try:
            examples, point = self.examples_for(record), self._site.points.plan(record.point).settings
        except RoundsmanError:
            return  # the point is gone, or is of a kind that is not taught
        try:
            _add(point, examples, record, (store.pictures / row.path).read_bytes(), origin, None)
        except (FileNotFoundError, UnreadableError):
            log.warning("The evidence of alarm %d is gone, so it is no example", alarm_id)
        except RoundsmanError as error:
            if isinstance(error, BusyError) or isinstance(error.__cause__, OSError):
                raise
            log.warning("Alarm %d is no example: %s", alarm_id, error)


def _add(point: Point, examples: Examples, record: Record, data: bytes, origin: Origin, label: str | None) -> Example:
    """What cannot be labelled from the judgement alone is left unsorted, for the engineer."""
    kind, result, lesson = examples.subject.kind, record.result, examples.lesson
    faulty, boxes = origin in (Origin.CONFIRMED, Origin.FAULTY), list[Labelled]()
    if kind == "detect":
        width, height = record.size or (1, 1)
        boxes = [
            Labelled(each.label, (x0 / width, y0 / height, x1 / width, y1 / height))
            for each in result.findings
            for x0, y0, x1, y1 in [each.box]
            if each.label and each.box.area and (faulty or lesson.passes(each.label))
        ]
        label = None if origin is Origin.FAULTY else PLAIN
    elif kind == "gauge":
        label = None if faulty else PLAIN
    elif faulty and (point.tile or point.strip):
        label = None  # it is mostly clean strip, and would teach that as the defect
    elif label is None and faulty:
        named = origin is Origin.CONFIRMED and kind != "leak" and result.label != "anomaly"
        label = (result.label if named else None) or UNNAMED.get(kind)
    elif label is None:
        passing = [name for name in examples.counts() if lesson.passes(name)]
        label = None if len(passing) > 1 and kind == "classify" else next(iter(passing), examples.subject.good_label)
    data = as_example(data)
    try:
        return examples.add(data, origin, record.time, label, boxes, record.id)
    except RoundsmanError:
        if origin is not Origin.CONFIRMED:
            raise
        # A model from elsewhere may have a class that cannot name a folder. The fault must still be replayed.
        return examples.add(data, origin, record.time, None, (), record.id)
