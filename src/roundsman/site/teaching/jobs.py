"""Teaching in the background, one subject at a time."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from queue import SimpleQueue
from typing import Literal

from roundsman.errors import OWN_FAULT, NotFoundError, RoundsmanError
from roundsman.site.teaching.apart import Apart, CancelledError
from roundsman.site.teaching.lesson import Subject

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Job:
    """It changes as teaching goes on."""

    id: int
    subject: Subject
    by: str
    state: Literal["waiting", "running", "done", "failed", "cancelled"] = "waiting"
    step: tuple[str, int, int | None] | None = None  # what it is doing, how many are done, and of how many
    problem: str | None = None
    version: int | None = None  # the number of the model that it made
    notes: list[str] = field(default_factory=list)  # on pictures that were left out
    apart: Apart = field(init=False)

    def __post_init__(self) -> None:
        self.apart = Apart(lambda *step: setattr(self, "step", step))

    @property
    def is_over(self) -> bool:
        return self.state not in ("waiting", "running")


class Jobs:
    """Remembers each subject's latest job for as long as the site runs."""

    def __init__(self, work: Callable[[Job], None]) -> None:
        self._work, self._ids, self._lock = work, count(1), threading.Lock()
        self._latest: dict[Subject, Job] = {}
        self._waiting: SimpleQueue[Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="roundsman-teacher", daemon=True)
        self._thread.start()

    def listed(self) -> list[Job]:
        """The newest first."""
        return sorted(self._latest.copy().values(), key=lambda job: -job.id)

    def of(self, subject: Subject) -> Job | None:
        return self._latest.get(subject)

    def get(self, job_id: int) -> Job:
        if found := next((job for job in self.listed() if job.id == job_id), None):
            return found
        raise NotFoundError(f"there is no teaching {job_id}")

    def add(self, subject: Subject, by: str) -> Job:
        with self._lock:
            if (job := self.of(subject)) and not job.is_over:
                raise RoundsmanError(f"{subject} is being taught already")
            job = self._latest[subject] = Job(next(self._ids), subject, by)
        self._waiting.put(job)
        return job

    def cancel(self, job: Job) -> None:
        with self._lock:
            job.apart.cancel()
            if job.state == "waiting":
                job.state = "cancelled"

    def stop(self) -> None:
        for job in self.listed():
            self.cancel(job)
        self._waiting.put(None)
        self._thread.join()

    def _run(self) -> None:
        while job := self._waiting.get():
            with self._lock:
                if job.is_over:
                    continue
                job.state = "running"
            try:
                self._work(job)
            except CancelledError:
                pass
            except RoundsmanError as error:
                job.problem = str(error)
            except OSError as error:
                job.problem = f"{error.filename or 'a file'}: {error.strerror}"
            except Exception:
                log.exception("%s, while teaching %s", OWN_FAULT, job.subject)
                job.problem = OWN_FAULT
            job.state = "failed" if job.problem else "cancelled" if job.version is None else "done"
