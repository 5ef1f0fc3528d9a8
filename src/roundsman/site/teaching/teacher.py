"""What can be asked of a site about teaching. `who` is a name for the journal; the caller has checked its role."""

from __future__ import annotations

import shutil
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import tomlkit

from roundsman import inspections
from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.site import editing
from roundsman.site.known_kinds import UNKNOWN_KIND
from roundsman.site.plans import ModelFile
from roundsman.site.store.alarms import Entry
from roundsman.site.teaching import task
from roundsman.site.teaching.apart import Apart
from roundsman.site.teaching.examples import PICTURES, Example, Examples, Labelled, Origin
from roundsman.site.teaching.gathering import TURNS, Gatherer, capture, gathered
from roundsman.site.teaching.jobs import Job, Jobs
from roundsman.site.teaching.learning import Learner
from roundsman.site.teaching.lesson import EXAMPLES, Lesson, Subject, checked_word
from roundsman.site.teaching.replay import Replay, replay
from roundsman.site.teaching.uploads import as_example
from roundsman.site.teaching.versions import Version, Versions
from roundsman.training.recipes import require_extra

if TYPE_CHECKING:
    from roundsman.site.site import Site

WORK = ".work"  # hidden, so that no backup holds it
WANTED = {
    "anomaly": "good pictures",
    "classify": "pictures, to have two classes of two",
    "detect": "pictures with boxes",
    "gauge": "picture",
    "leak": "dry frame",
}


class RiskError(RoundsmanError):
    """A model was not put in use, for what its replay showed."""

    def __init__(self, subject: Subject, number: int, shown: Replay) -> None:
        self.replay = shown
        super().__init__(f"version {number} of {subject} is not put in use: {'; '.join(shown.objections)}")


@dataclass(frozen=True)
class Standing:
    """How the model in use stands to the examples."""

    version: str | None
    elsewhere: int = 0  # pictures that taught it outside this site, and so would not teach the next one
    unlearnt: int = 0  # examples that it was not taught from
    taught_faults: int = 0  # pictures that it learnt as good, and that have since been confirmed as faults


class Teacher:
    def __init__(self, site: Site) -> None:
        self._site, self._files, self._replaying = site, threading.RLock(), threading.Lock()
        self._work, self._replays = site.folder / EXAMPLES / WORK, dict[tuple[Subject, str], tuple[Any, Replay]]()
        self._beside = Apart()  # for replays that somebody is waiting for
        shutil.rmtree(self._work, ignore_errors=True)
        self.jobs = Jobs(self._teach)
        self.learner, self._gatherer = Learner(site, self), Gatherer(site, self)

    def stop(self) -> None:
        self._beside.cancel()
        for part in (self.jobs, self._gatherer, self.learner):
            part.stop()

    def subject(self, point: str, part_type: str | None = None) -> Subject:
        """The part type may be a new one, unless the point has one model for every part."""
        plan, typed = self._site.points.plan(point), (part_type or "").strip()
        if plan.kind == "thermal":
            raise RoundsmanError(f'the point "{point}" takes temperatures, which needs no teaching')
        if plan.kind == UNKNOWN_KIND:
            raise RoundsmanError(f'the point "{point}" needs its model, or a `kind` in site.toml: {plan.problem}')
        if typed and plan.settings.model:
            raise RoundsmanError(f'the point "{point}" has one model for every part, so it takes no part type')
        known = self.part_types(point)
        if not typed and plan.settings.models:
            raise RoundsmanError(f'the point "{point}" has a model for each part type; name one: {", ".join(known)}')
        same = next((name for name in known if name.casefold() == typed.casefold()), None)
        return Subject(point, plan.kind, same or (checked_word(typed, "part type") if typed else None))

    def part_types(self, point: str) -> list[str]:
        """Those that are taught, and then those that only have examples."""
        plan = self._site.points.plan(point)
        begun = sorted((self._site.folder / EXAMPLES / point).glob(f"{plan.kind}@*"))
        names = [*plan.settings.models, *(path.name.partition("@")[2] for path in begun)]
        return [] if plan.settings.model else list(dict.fromkeys(names))

    def examples(self, subject: Subject) -> Examples:
        return Examples(self._site.folder, subject, self._files, partial(self._first_lesson, subject))

    def versions(self, subject: Subject) -> Versions:
        return Versions(self._site.folder, subject, self._files)

    def in_use(self, subject: Subject) -> ModelFile | None:
        plan = self._site.plan
        version = plan.points[subject.point].versions.get(subject.part_type) if subject.point in plan.points else None
        return plan.models[version] if version else None

    def standing(self, subject: Subject) -> Standing:
        if (file := self.in_use(subject)) is None:
            return Standing(None)
        examples, taught = self.examples(subject).listed(), set(file.model.teaching.digests)
        own = next((each for each in self.versions(subject).listed() if each.version == file.version and each.by), None)
        return Standing(
            file.version,
            0 if own else len(taught - {each.digest for each in examples}),
            sum(bool(each.label) and each.digest not in taught for each in examples if each.is_judged),
            len({each.digest for each in examples if each.is_fault} & set(own.good if own else ())),
        )

    def remarks(self, subject: Subject) -> str:
        """All that the latest teaching said, in which the ids of doubtful examples appear."""
        job, newest = self.jobs.of(subject), self.versions(subject).listed()[:1]
        said = [job.problem or "", *job.notes] if job else []
        return "\n".join([*said, *(line for version in newest for line in version.summary)])

    def upload(
        self, subject: Subject, data: bytes, name: str, label: str | None, boxes: Sequence[Labelled] = ()
    ) -> Example:
        return self.examples(subject).add(as_example(data, name), Origin.UPLOADED, time.time(), label, boxes)

    def capture(self, subject: Subject, label: str | None) -> Example:
        data = as_example(capture(self._site, subject.point))
        return self.examples(subject).add(data, Origin.CAPTURED, time.time(), label)

    def remove(self, subject: Subject, example_id: str, who: str) -> None:
        if (example := self.examples(subject).remove(example_id)).is_fault:
            self._note("confirmed fault deleted", who, f"{subject}: the picture of result {example.number}")

    def teach(self, subject: Subject, who: str) -> Job:
        """A point's first model goes on trial at once. Any later one waits for `use`."""
        self.learner.catch_up()
        if subject.kind == "detect":
            require_extra("teaching a detector", "torch")
        if lacking := self.examples(subject).lacking():
            elsewhere = self.standing(subject).elsewhere
            why = f"; the {elsewhere} pictures that taught its model elsewhere are not among its examples"
            raise RoundsmanError(f"{subject} needs {lacking} more {WANTED[subject.kind]}{why * bool(elsewhere)}")
        return self.jobs.add(subject, who)

    def bring(self, subject: Subject, data: bytes, name: str, who: str) -> Version:
        """Keep a model file that was taught elsewhere as a further version."""
        path = self._work / f"{threading.get_ident()}.rmodel"
        with replacing(path) as file:
            file.write(data)
        try:
            model = inspections.load(path)
            if model.kind != subject.kind:
                raise RoundsmanError(f"{path}: is a {model.kind} model, and this point's job is {subject.kind}")
            self._keep_present(subject)
            version = self.versions(subject).add(path, None, model.teaching.summary)
        except RoundsmanError as error:
            raise RoundsmanError(str(error).replace(str(path), name or "the file")) from None
        finally:
            path.unlink()
        self._note("model uploaded", who, f"{subject}: version {version.number}")
        return version

    def replay(self, subject: Subject, number: int, apart: Apart | None = None) -> Replay:
        """Of all that has been judged up to now, through the model in use and this version."""
        self.learner.catch_up()
        version, old = self.versions(subject).get(number), self.in_use(subject)
        point = self._site.points.plan(subject.point).settings
        history = [example for example in self.examples(subject).listed() if example.is_judged]
        if not (history or (old and subject.kind in ("classify", "detect"))):  # whose classes are compared too
            return Replay(old.version if old else None, version.version, (), ())
        key = old and old.version, point, history
        with self._replaying if apart is None else threading.Lock():
            known = self._replays.get((subject, version.version))
            if known is None or known[0] != key:
                models = (old.version, old.path) if old else None, (version.version, self._site.folder / version.path)
                known = key, (apart or self._beside).run(partial(replay, point, *models, history))
                self._replays[subject, version.version] = known
        return known[1]

    def use(self, subject: Subject, number: int, who: str, *, force: bool = False) -> Replay:
        """Switch to a version, new or old. Raises RiskError if the replay objects, unless it is forced."""
        self._keep_present(subject)
        version, shown = self.versions(subject).get(number), self.replay(subject, number)
        if shown.objections and not force:
            raise RiskError(subject, number, shown)
        self.examples(subject).set_lesson(self.examples(subject).lesson)  # its zones are about to leave the file

        def change(document: tomlkit.TOMLDocument) -> None:
            point = editing.section(document, "points", subject.point)
            first = "model" not in point and "models" not in point
            if subject.part_type:
                point.setdefault("models", tomlkit.inline_table())[subject.part_type] = version.path
            else:
                point["model"] = version.path
            if first:
                editing.update(point, {"zones": None, "ignore": None, "trial": True})
            if len(gathered(self.examples(subject))) == TURNS:  # or else the missing hours are still to come
                editing.update(point, {"gather": None})

        although = f", although {'; '.join(shown.objections)}" if shown.objections else ""
        self._site.edit(change, who, f"{subject} uses version {number} ({version.version}){although}")
        return shown

    def _first_lesson(self, subject: Subject) -> Lesson:
        if file := self.in_use(subject):
            return Lesson.of_model(file.model)
        point = self._site.points.plan(subject.point).settings
        return Lesson(zones=point.zones, ignore=point.ignore)

    def _keep_present(self, subject: Subject) -> None:
        """A model that was taught elsewhere becomes a version too, so that there is a way back to it."""
        if file := self.in_use(subject):
            self.versions(subject).add(file.path, None, file.model.teaching.summary)

    def _teach(self, job: Job) -> None:
        subject, work = job.subject, self._work / str(job.id)
        examples, versions = self.examples(subject), self.versions(subject)
        try:
            with self._files:
                lesson, labels, thin = examples.lesson, set(examples.counts()), examples.copy_to(work / PICTURES)
                good = [each.digest for each in examples.listed() if examples.is_good(each)]
            job.notes += [f"the class {label} is left out, as it has only one picture" for label in thin]
            options = lesson.options(subject.kind, labels - set(thin))
            summary = job.apart.run(partial(task.teach, subject.kind, work / PICTURES, options, work / "new.rmodel"))
            self._keep_present(subject)
            number = versions.add(work / "new.rmodel", job.by, summary, good).number
        finally:
            job.notes += [task.without(work / PICTURES, words) for words in job.apart.warnings]
            shutil.rmtree(work, ignore_errors=True)
        self._note("model taught", job.by, f"{subject}: version {number}")
        versions.prune(self._site.plan.models)
        shown = self.replay(subject, number, job.apart)
        if not (self._site.points.plan(subject.point).settings.is_taught or shown.objections):
            self.use(subject, number, job.by)
        job.version = number

    def _note(self, action: str, who: str, note: str) -> None:
        self._site.recorder.note(Entry(time.time(), action, who, note))
