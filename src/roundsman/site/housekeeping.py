"""The store's chores, on their own timer."""

import logging
import threading
import time

from roundsman.errors import RoundsmanError
from roundsman.records import Cause
from roundsman.site.latch import Condition
from roundsman.site.recorder import Recorder
from roundsman.site.store import Store
from roundsman.site.store.retention import delete_old, delete_strays, free_bytes, keep_reserve, make_room
from roundsman.site.store.trends import summarise

log = logging.getLogger(__name__)

EVERY_S, ROOM_EVERY_S, AGE_EVERY_S = 5.0, 30.0, 600.0
DISK = "disk"


class Housekeeper:
    def __init__(self, store: Store, recorder: Recorder) -> None:
        self._store, self._recorder, self._stopped = store, recorder, threading.Event()
        self._room_at = self._age_at = 0.0
        self._thread = threading.Thread(target=self._run, name="roundsman-housekeeper", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(EVERY_S)

    def _run(self) -> None:
        while not self._stopped.is_set():
            for chore in (self._watch_room, self._summarise, self._age):
                try:
                    chore()
                except (RoundsmanError, OSError) as error:
                    if not self._recorder.ledger.problem:  # which has been reported already
                        log.error("%s", error)
                except Exception:
                    log.exception("a fault in Roundsman itself, while tidying the store")
            self._stopped.wait(EVERY_S)

    def _watch_room(self) -> None:
        ledger, storage = self._recorder.ledger, self._recorder.board.plan.settings.storage
        ledger.has_room = keep_reserve(self._store)
        if (
            time.monotonic() >= self._room_at
            or free_bytes(self._store) < storage.min_free
            or not ledger.keeps_routine_pictures
        ):
            self._room_at = time.monotonic() + ROOM_EVERY_S
            trouble = make_room(self._store, storage)
            ledger.keeps_routine_pictures = trouble is None
            condition = Condition(trouble, (DISK,), since=time.time()) if trouble else None
            self._recorder.set_condition(Cause.SYSTEM, DISK, condition)

    def _summarise(self) -> None:
        while self._recorder.ledger.has_room and summarise(self._store) and not self._stopped.is_set():
            pass

    def _age(self) -> None:
        if time.monotonic() >= self._age_at:
            self._age_at = time.monotonic() + AGE_EVERY_S
            delete_old(self._store, self._recorder.board.plan.settings.storage, time.time())
            delete_strays(self._store, time.time())
