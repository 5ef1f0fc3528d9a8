"""Wording that every kind's teaching summary shares."""

from collections.abc import Sequence

MOST_LISTED = 10


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(title: str, entries: Sequence[str]) -> list[str]:
    more = [f"  and {len(entries) - MOST_LISTED} more"] if len(entries) > MOST_LISTED else []
    return [f"{title}:", *(f"  {entry}" for entry in entries[:MOST_LISTED]), *more] if entries else []
