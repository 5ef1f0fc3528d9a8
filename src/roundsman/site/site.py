"""A running site: it starts and stops the parts, and follows changes to its file and models."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import tomlkit
from filelock import FileLock, Timeout

from roundsman.clock import SYSTEM_CLOCK, Clock
from roundsman.errors import OWN_FAULT, RoundsmanError
from roundsman.files import replacing
from roundsman.records import Cause
from roundsman.site.crew import LocalCrew
from roundsman.site.desk import AlarmDesk
from roundsman.site.events import Events
from roundsman.site.housekeeping import Housekeeper
from roundsman.site.known_kinds import write_known_kinds
from roundsman.site.latch import Condition
from roundsman.site.machines import CLOCKS
from roundsman.site.outputs import Outputs
from roundsman.site.plans import ModelShelf, SitePlan, Stamp, model_path, plan_site, stamp_of
from roundsman.site.points import Points
from roundsman.site.recorder import Recorder
from roundsman.site.rounds import Crew, of_point
from roundsman.site.settings import Settings
from roundsman.site.sitefile import FILE_NAME, SettingsError, parse_settings, read_text
from roundsman.site.store import Store
from roundsman.site.store.alarms import Entry
from roundsman.site.store.database import DATA
from roundsman.site.teaching.teacher import Teacher
from roundsman.site.users import Users

log = logging.getLogger(__name__)

LOOK_EVERY_S = 0.5  # at the site's file and models; a change applies once it has rested that long
STALLED_S = 15.0


class Site:
    """Runs while it is entered: `with Site(folder) as site`. Any thread may call it, and its calls block."""

    def __init__(self, folder: Path, crew: Callable[[Recorder], Crew] = LocalCrew, clock: Clock = SYSTEM_CLOCK) -> None:
        self.folder, self._make_crew, self.clock = folder.absolute(), crew, clock
        self.events = Events()
        self.problem: str | None = None  # what is wrong with the file as it is now on disk
        self._shelf, self._changing, self._stopped = ModelShelf(), threading.RLock(), threading.Event()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._stamp, text = stamp_of(self.folder / FILE_NAME), read_text(self.folder)
            stack.enter_context(hold_site(self.folder))
            plan = plan_site(self.folder, text, self._shelf, starting=True)
            self.store = Store(self.folder, plan.settings.storage)
            stack.callback(self.store.close)
            self.store.hold()
            self.users = Users(self.store, self.clock.now)
            self.recorder = Recorder(self.store, plan, self.events, self.clock)
            self.alarms = AlarmDesk(self.store, self.recorder)
            self.crew = self._make_crew(self.recorder)
            self.points = Points(self.recorder, self.crew, self.events)
            self.outputs = Outputs(self)  # they listen before the first round is recorded, and until after the last
            stack.callback(self.outputs.stop)
            stack.callback(self.recorder.ledger.close)
            self.recorder.start()
            stack.callback(self.recorder.stop)
            stack.callback(self.crew.close)
            self._follow(plan, set(plan.cameras))
            self.recorder.set_condition(Cause.SYSTEM, CLOCKS, None)  # the last run may have been on a cluster
            stack.callback(Housekeeper(self.store, self.recorder).stop)
            self.teaching = Teacher(self)
            stack.callback(self.teaching.stop)
            looking = threading.Thread(target=self._look_for_changes, name="roundsman-reloader", daemon=True)
            looking.start()
            stack.callback(looking.join)
            stack.callback(self._stopped.set)
            self._stack = stack.pop_all()
        return self

    def check_free(self) -> None:
        """Raise unless this is a site that nothing else serves."""
        read_text(self.folder)
        hold_site(self.folder).close()

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def plan(self) -> SitePlan:
        return self.recorder.board.plan

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    def stalls(self) -> list[str]:
        """Why the site cannot be relied on now. A dead camera is an alarm, and not one of these."""
        board, now = self.recorder.board, self.clock.monotonic()
        watched = [(name, heard) for name, heard in self.recorder.heard.items() if self.points.is_watched(name)]
        silent = sum(board.is_silent(name, heard, now) for name, heard in watched)
        found = {
            "recording has stalled": now - self.recorder.ticked_at > STALLED_S,
            "results are not being stored": self.recorder.ledger.problem or not self.recorder.ledger.has_room,
            f"inspection has stalled at {silent} of {len(watched)} points": silent,
        }
        return [words for words, holds in found.items() if holds]

    def edit(self, change: Callable[[tomlkit.TOMLDocument], object], who: str, note: str) -> None:
        """Change `site.toml`, keeping its comments, and apply it. A change that would break it is refused whole."""
        with self._changing:
            text = read_text(self.folder)
            parse_settings(self.folder, text)  # a broken hand edit is not written over
            document = tomlkit.parse(text)
            change(document)
            plan = self._planned(tomlkit.dumps(document))
            self.recorder.note(Entry(self.clock.now(), "settings changed", who, note))
            with replacing(self.folder / FILE_NAME) as file:
                file.write(plan.text.encode())
            self._stamp = stamp_of(self.folder / FILE_NAME)
            self._follow(plan)

    def accept_view(self, point: str, who: str) -> None:
        """Forget how a point's picture used to look, after its camera was moved or changed on purpose."""
        homes = ["judge"] if self.points.watched(point).sway else []
        self.forget(point, ["view", "sight", *homes], Entry(self.clock.now(), "view accepted", who, point))

    def forget(self, point: str, parts: list[str], entry: Entry) -> None:
        """Drop parts of a point's memory, so that they are learnt again."""
        with self._changing:
            camera = self.points.watched(point).camera
            self.recorder.replan(self.plan, [camera])
            try:
                self.recorder.note(entry, {(of_point(point), part): None for part in parts})
            finally:
                self.crew.start(self.plan.cameras[camera])

    def _planned(self, text: str) -> SitePlan:
        plan = plan_site(self.folder, text, self._shelf)
        old, new = self.settings.storage, plan.settings.storage
        if (old.database, old.database_env) != (new.database, new.database_env):
            raise SettingsError(
                self.folder / FILE_NAME, text, [(("storage", "database"), "changing it needs a restart")]
            )
        return plan

    def _follow(self, plan: SitePlan, changed: set[str] | None = None) -> None:
        """Only the cameras whose plans differ get new watchers."""
        before = self.plan.cameras
        changed = changed or {name for name in {*before, *plan.cameras} if before.get(name) != plan.cameras.get(name)}
        self.recorder.replan(plan, changed)
        for name in changed:
            self.crew.start(plan.cameras[name]) if name in plan.cameras else self.crew.stop(name)
        typed = (path for point in plan.settings.points.values() for path in point.model_paths.values())
        self._shelf.keep_only({model_path(self.folder, path) for path in typed})
        write_known_kinds(self.folder, {name: (point.kind, point.zones) for name, point in plan.points.items()})
        self._report(None)

    def _report(self, problem: str | None) -> None:
        words = f"a change has not been applied, and the site runs as before: {problem}"
        condition = Condition(words, (problem,), "low") if problem else None
        self.recorder.set_condition(Cause.SYSTEM, FILE_NAME, condition)
        self.problem = problem

    def _look_for_changes(self) -> None:
        pending: dict[Path, Stamp] | None = None
        while not self._stopped.wait(LOOK_EVERY_S):
            with self._changing:
                known = {self.folder / FILE_NAME: self._stamp, **self._shelf.stamps}
                found = {path: stamp_of(path) for path in known}
                if found != known and found == pending:
                    self._stamp = found.pop(self.folder / FILE_NAME)
                    self._shelf.stamps |= found
                    self._reload()
                pending = found

    def _reload(self) -> None:
        try:
            before, plan = self.plan, self._planned(read_text(self.folder))
            self._follow(plan)
            if (before.text, before.models.keys()) != (plan.text, plan.models.keys()):
                log.info("Applied the changes to %s", self.folder)
                self.recorder.note(Entry(self.clock.now(), "settings changed", note="the files were edited"))
        except RoundsmanError as error:
            self._report(str(error))
        except Exception:
            log.exception("a fault in Roundsman itself, while applying a change")
            self._report(OWN_FAULT)


def hold_site(folder: Path) -> ExitStack:
    """Keeps any other Roundsman from serving the site. The system lets go if this process dies."""
    stack = ExitStack()
    try:
        (folder / DATA).mkdir(mode=0o700, exist_ok=True)
        stack.enter_context(FileLock(folder / DATA / "serve.lock", blocking=False, thread_local=False))
    except Timeout:
        raise RoundsmanError(f"{folder}: is already being served; stop the other Roundsman first") from None
    except OSError as error:
        raise RoundsmanError(f"{folder / DATA}: cannot be written: {error.strerror}") from error
    return stack
