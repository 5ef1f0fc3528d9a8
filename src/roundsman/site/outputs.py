"""Running a site's outputs."""

from __future__ import annotations

from dataclasses import dataclass

from roundsman.errors import NotFoundError


@dataclass(frozen=True)
class OutputState:
    name: str
    kind: str
    target: str  # where it sends or listens, with no secret in it
    ok: bool
    problem: str | None
    backlog: int  # events that wait in the outbox
    last_sent: float | None  # for a server, when it was last read


class Outputs:
    def states(self) -> list[OutputState]:
        """In the order of the site's file."""
        return []

    def send_test(self, name: str, who: str) -> str:
        """Says what happened, or raises RoundsmanError. It may block for the output's `timeout`."""
        raise NotFoundError(f'there is no output "{name}"')
