"""The triggers that wait for their results."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass

from roundsman.errors import BusyError
from roundsman.records import Record
from roundsman.site.rounds import SET_UP_ANEW


@dataclass(frozen=True)
class Ticket:
    number: int
    camera: str
    points: tuple[str, ...]
    answer: Future[list[Record]]  # their results, once those are stored; cancel it to give up

    def refuse(self, error: BaseException) -> None:
        with suppress(InvalidStateError):  # it has been cancelled, or refused already
            self.answer.set_exception(error)


class Tickets:
    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers, self._waiting = numbers, dict[int, Ticket]()

    def issue(self, camera: str, points: tuple[str, ...]) -> Ticket:
        ticket = Ticket(next(self._numbers), camera, points, Future())
        self._waiting[ticket.number] = ticket
        ticket.answer.add_done_callback(lambda _: self._waiting.pop(ticket.number, None))
        return ticket

    def answer(self, number: int, records: Sequence[Record]) -> None:
        """A folder's file is inspected at points that were not asked for, too. A stopped watcher gives no results."""
        if ticket := self._waiting.get(number):
            if own := [record for record in records if record.point in ticket.points]:
                with suppress(InvalidStateError):
                    ticket.answer.set_result(own)
            else:
                ticket.refuse(BusyError(f"{ticket.camera}: {SET_UP_ANEW}"))

    def refuse(self, cameras: Mapping[str, str | None]) -> None:
        """Those of each camera for which a reason is given."""
        for ticket in self._waiting.copy().values():
            if why := cameras.get(ticket.camera):
                ticket.refuse(BusyError(f"{ticket.camera}: {why}"))
