"""Keeping one service running, on its own thread."""

import asyncio
import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from roundsman.errors import OWN_FAULT, RoundsmanError
from roundsman.outputs.service import NotNowError, Service, together, wait_for

log = logging.getLogger(__name__)

FIRST_WAIT_S = 0.25
LONGEST_ASKED_S = 300.0  # alarms are waiting, whatever the other side asks
STEADY_S = 10.0  # a try that worked for this long starts the back-off afresh

for _library in ("apprise", "asyncua", "mqtt", "pymodbus"):  # what matters in their logs is told as a problem
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Runner:
    def __init__(self, service: Service, longest_wait_s: float) -> None:
        self.service, self._longest_wait_s = service, longest_wait_s
        self._loop = asyncio.SelectorEventLoop()  # the MQTT client cannot use Windows's usual loop
        self._loop.set_exception_handler(lambda _, context: log.debug("%s: %s", service.name, context["message"]))
        self._again, self._stopping = asyncio.Event(), False
        self._task = self._loop.create_task(together(self._keep_trying()))
        self._thread = threading.Thread(target=self._run, name=f"roundsman-output {service.name}", daemon=True)
        self._thread.start()

    def post(self, call: Callable[..., object], *arguments: Any) -> None:
        """From any thread."""
        with suppress(RuntimeError):  # it has just stopped
            self._loop.call_soon_threadsafe(call, *arguments)

    def try_now(self) -> None:
        self.post(self._again.set)

    def stop(self) -> None:
        self._stopping = True
        self.post(self._task.cancel)

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop), suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)

    async def _keep_trying(self) -> None:
        service, wait_s = self.service, FIRST_WAIT_S
        while not self._stopping:
            began, asked_s = time.monotonic(), 0.0
            try:
                await service.run()
                return
            except RoundsmanError as error:
                problem = str(error)
                asked_s = min(error.wait_s, LONGEST_ASKED_S) if isinstance(error, NotNowError) else 0.0
            except Exception:
                problem = OWN_FAULT
                if service.health.problem != problem:
                    log.exception("%s: a fault in Roundsman itself", service.name)
            if self._stopping:  # it failed while it was closing
                return
            if service.health.proven and time.monotonic() - began > STEADY_S:
                wait_s = FIRST_WAIT_S
            if service.health.problem is None:
                log.warning("%s: %s; trying again", service.name, problem)
            service.health.ill(problem)
            self._again.clear()
            # Boxes that lost the same link must not all come back in the same instant.
            await wait_for(self._again, max(asked_s, min(wait_s, self._longest_wait_s) * random.uniform(0.8, 1.0)))
            wait_s = min(2 * wait_s, self._longest_wait_s)
