"""Running a site's outputs and the sources of its signals, and following its file."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from roundsman.errors import OWN_FAULT, NotFoundError, RoundsmanError
from roundsman.outputs import KINDS, SOURCES
from roundsman.outputs.connections import Connection
from roundsman.outputs.outlets import Outlet
from roundsman.outputs.runner import Runner
from roundsman.outputs.service import Health, Output, Service
from roundsman.outputs.settings import MqttSettings, NotifySettings, WebhookSettings
from roundsman.outputs.signals import SignalSettings
from roundsman.records import AlarmEvent, Cause, Record
from roundsman.site.events import Event
from roundsman.site.latch import Condition
from roundsman.site.outbox import Outbox
from roundsman.site.output_host import SiteHost
from roundsman.site.plans import SitePlan
from roundsman.site.settings import Settings, suggestion
from roundsman.site.store.alarms import Entry

if TYPE_CHECKING:
    from roundsman.site.site import Site

log = logging.getLogger(__name__)

REVIEW_S = 0.5
GOODBYE_S = 3.0
SWITCHED_OFF = "it is switched off"
SOURCE_RULES = Outlet(kind="signal", retry_every=5.0)  # a signal that is away for long stops an inspection


@dataclass(frozen=True)
class OutputState:
    name: str
    kind: str
    target: str  # where it sends or listens, with no secret in it
    ok: bool
    problem: str | None
    backlog: int  # events that wait in the outbox
    last_sent: float | None  # for a server, when it was last read


@dataclass
class _Job:
    key: object  # it is restarted when this changes
    rules: Outlet
    title: str
    make: Callable[[], Service]
    target: str = ""
    health: Health | None = None
    runner: Runner | None = None


class Outputs:
    """It has no thread until the site has an output, or a signal with a source."""

    def __init__(self, site: Site) -> None:
        self._site, self._outbox = site, Outbox(site.store, site.recorder)
        self._host = SiteHost(site, self._outbox)
        self._jobs: dict[str, _Job] = {}
        self._followed: SitePlan | None = None
        self._lock, self._wake, self._stopping = threading.Lock(), threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="roundsman-outputs", daemon=True)
        self._outbox.tidy()
        site.recorder.ledger.writers.append(self._outbox.write)
        site.events.subscribe(self._hear)

    def states(self) -> list[OutputState]:
        """In the order of the site's file. They come from memory, so this never waits."""
        found = []
        for name, section in self._site.settings.outputs.items():
            job = self._jobs.get(name)
            health = (job and job.health) or Health("it is starting" if section.enabled else SWITCHED_OFF)
            target, backlog = job.target if job else "", self._outbox.backlogs[name]
            found.append(
                OutputState(name, section.kind, target, not health.problem, health.problem, backlog, health.last_sent)
            )
        return found

    def send_test(self, name: str, who: str) -> str:
        """Says what happened, or raises RoundsmanError. It may block for the output's `timeout`."""
        known = self._site.settings.outputs
        if name not in known:
            raise NotFoundError(f'there is no output "{name}"{suggestion(name, known)}')
        self._follow_plan()
        job = self._jobs.get(name)
        if job is None or job.runner is None or not isinstance(output := job.runner.service, Output):
            raise RoundsmanError(
                str(job.health.problem) if job and job.health else f'the output "{name}" is switched off'
            )
        job.runner.try_now()  # whoever tests it has probably just mended it
        # Those with no standing connection have nothing else to show whether they work, until there is an alarm.
        health = output.health if isinstance(job.rules, WebhookSettings | NotifySettings) else Health()
        try:
            with ThreadPoolExecutor(1) as thread:  # the caller's may have a loop already
                said = thread.submit(_tested, output, who).result()
        except RoundsmanError as error:
            health.ill(str(error))
            raise
        health.sent()
        if not self._site.recorder.ledger.problem:
            self._site.recorder.note(Entry(self._site.clock.now(), "output tested", who, name))
        return said

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
            with self._lock:
                _stop(self._jobs.values())
            self._outbox.tidy()

    def _hear(self, event: Event) -> None:
        if isinstance(event, SitePlan):
            if self._thread.ident is None and (
                self._wanted(event.settings) or self._standing() or self._outbox.backlogs
            ):
                self._thread.start()
            self._wake.set()
        elif self._jobs and isinstance(event, Record | AlarmEvent):
            self._outbox.note_change()
            area_of = self._outbox.area_of
            for job in self._jobs.values():
                if job.runner and job.rules is not SOURCE_RULES and job.rules.follows(event, area_of):
                    job.runner.post(job.runner.service.hear, event)

    def _run(self) -> None:
        while not self._stopping:
            try:
                self._follow_plan()
                self._outbox.tidy()
                self._review()
            except Exception:
                log.exception("a fault in Roundsman itself, while running the outputs")
            self._wake.wait(REVIEW_S)
            self._wake.clear()

    def _follow_plan(self) -> None:
        """Only those whose settings differ are restarted."""
        with self._lock:
            if (plan := self._site.plan) is not self._followed and not self._stopping:
                wanted = self._wanted(plan.settings)
                kept = {name: job for name, job in self._jobs.items() if name in wanted and wanted[name].key == job.key}
                _stop(job for name, job in self._jobs.items() if name not in kept)
                self._jobs, self._followed = wanted | kept, plan
                for job in kept.values():
                    if job.runner:
                        job.runner.post(job.runner.service.replanned)
            for job in self._jobs.values():
                if job.runner is None and not self._stopping:
                    _start(job)

    def _wanted(self, settings: Settings) -> dict[str, _Job]:
        jobs = {}
        for name, typed in settings.outputs.items():
            if (section := typed.at_site(settings.site.name)).enabled:
                make = partial(_made, KINDS[section.kind], name, section, self._host)
                jobs[name] = _Job(section, section, f'the output "{name}"', make)
        groups: dict[Any, dict[str, SignalSettings]] = defaultdict(dict)
        for name, signal in settings.signals.items():
            source = settings.outputs.get(signal.output or "") or signal
            if isinstance(source, MqttSettings | SignalSettings) and source.place:
                login = Connection.model_construct(**{key: getattr(source, key) for key in Connection.model_fields})
                groups[source.place, login][name] = signal
        for (place, login), signals in groups.items():
            name = f"signal/{next(iter(signals))}"
            make = partial(_made, SOURCES[place.scheme], name, self._host, place, login, signals)
            jobs[name] = _Job((place, login, signals), SOURCE_RULES, f"the source of {', '.join(signals)}", make)
        return jobs

    def _standing(self) -> set[str]:
        alarms = self._site.recorder.alarms.values()
        return {name for alarm in alarms if alarm.cause is Cause.OUTPUT for name in alarm.standing}

    def _review(self) -> None:
        """An alarm from before a restart stands until its output has been seen to work."""
        standing, jobs, recorder = self._standing(), self._jobs, self._site.recorder
        for name in standing:
            if name not in jobs or ((health := jobs[name].health) and health.proven):
                recorder.set_condition(Cause.OUTPUT, name, None)
        for name, job in jobs.items():
            health = job.health
            if (
                name not in standing
                and health
                and health.problem
                and time.monotonic() - health.since >= job.rules.alarm_after
            ):
                words = f"{job.title} is not working: {health.problem}"
                condition = Condition(words, ("failing",), job.rules.alarm_priority)
                recorder.set_condition(Cause.OUTPUT, name, condition)


def _made(place: str, *arguments: Any) -> Service:
    service: Service = resolve_name(place)(*arguments)
    return service


def _start(job: _Job) -> None:
    try:
        job.target = "" if job.rules is SOURCE_RULES else job.rules.target
        service = job.make()
    except Exception as error:  # it is tried again at the next review, and the others start meanwhile
        if job.health is None and not isinstance(error, RoundsmanError):
            log.exception("%s: a fault in Roundsman itself", job.title)
        job.health = job.health or Health()
        job.health.ill(str(error) if isinstance(error, RoundsmanError) else OWN_FAULT)
    else:
        job.health, job.runner = service.health, Runner(service, job.rules.retry_every)


def _stop(jobs: Iterable[_Job]) -> None:
    runners, deadline = [job.runner for job in jobs if job.runner], time.monotonic() + GOODBYE_S
    for runner in runners:
        runner.stop()
    for runner in runners:
        runner.join(max(0.0, deadline - time.monotonic()))


def _tested(output: Output[Any], who: str) -> str:
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(output.test(who))
