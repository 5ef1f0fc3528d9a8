"""Who may do what: users with passwords, and the tokens of programs, browsers and one-time links."""

from __future__ import annotations

import hashlib
import math
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, delete, func, insert, select, update

from roundsman.errors import NotFoundError, RoundsmanError
from roundsman.limits import MAX_NAME_LENGTH
from roundsman.site.store import Store, StoreError
from roundsman.site.store.alarms import Entry, write_events
from roundsman.site.store.database import AnyRow
from roundsman.site.store.tables import tokens, users

SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1000
SESSION_S = 14 * 86400.0  # from its last use, so that a control room's screen never stops showing alarms
RENEW_AFTER_S = 86400.0
FREE_TRIES = 5
# An address waits longer than a name, so that a stranger's guesses cannot keep the operator out for long.
LONGEST_WAIT_S = {"address": 900.0, "name": 30.0}
FORGET_S = 3600.0
MOST_REMEMBERED = 10_000

TokenKind = Literal["api", "session", "link"]


class Role(StrEnum):
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"

    def covers(self, needed: Role) -> bool:
        return list(Role).index(self) >= list(Role).index(needed)


class ForbiddenError(RoundsmanError):
    """The person is known, and may not do this."""


class ThrottledError(RoundsmanError):
    def __init__(self, wait_s: float) -> None:
        self.wait_s = math.ceil(wait_s)
        super().__init__(f"too many wrong passwords; try again in {self.wait_s} s")


@dataclass(frozen=True)
class Identity:
    name: str
    role: Role

    def need(self, role: Role) -> str:
        """Their name, for the journal, if they have the role."""
        if not self.role.covers(role):
            raise ForbiddenError(f"this needs the {role} role; {self.name} has the {self.role} role")
        return self.name


@dataclass(frozen=True)
class Token:
    id: int
    name: str
    role: Role
    created_at: float
    expires_at: float | None


class Users:
    """`by` is who makes a change, for the journal."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self._store, self._clock, self._hasher = store, clock, PasswordHasher()
        self._checking = threading.Lock()  # a hash takes 64 MB, and guesses must queue to be counted
        self._failures: dict[tuple[str, str], tuple[int, float]] = {}
        self._known: dict[str, tuple[Identity, float]] = {}
        self._unstored: dict[str, tuple[AnyRow, float]] = {}  # sessions by digest: the user's row, and when it ends

    def listed(self) -> list[Identity]:
        with self._store.read() as connection:
            return [Identity(row.name, Role(row.role)) for row in connection.execute(select(users).order_by("name"))]

    def add(self, name: str, password: str, role: Role, by: str) -> Identity:
        name, hashed = _checked(name).casefold(), self._hashed(password)
        with self._store.write() as connection:
            if connection.scalar(select(users.c.name).where(users.c.name == name)):
                raise RoundsmanError(f'there is already a user "{name}"')
            connection.execute(insert(users).values(name=name, role=role, password_hash=hashed))
            self._record(connection, "user added", by, f"{name}: {role}")
        return Identity(name, role)

    def set_password(self, name: str, password: str, by: str) -> None:
        """Signs the user out everywhere."""
        self._change(name, {"password_hash": self._hashed(password)}, "password changed", by)

    def set_role(self, name: str, role: Role, by: str) -> None:
        self._change(name, {"role": role}, f"role changed to {role}", by)

    def remove(self, name: str, by: str) -> None:
        self._change(name, None, "user removed", by)

    def log_in(self, name: str, password: str, address: str) -> str | None:
        """A session's token, or None for a wrong name or password."""
        name = name.strip().casefold()
        keys = [("address", address), ("name", name[:MAX_NAME_LENGTH])]
        self._throttle(keys)
        with self._store.read() as connection:
            row = connection.execute(select(users).where(users.c.name == name)).first() if name.isprintable() else None
        with self._checking:
            self._throttle(keys)
            try:
                self._hasher.verify(row.password_hash if row else self._decoy, password.encode(errors="replace"))
            except VerificationError:
                row = None
            for key in keys:
                count, _ = self._failures.pop(key, (0, 0.0))
                if row is None:
                    self._failures[key] = count + 1, self._clock()
        if row is None:
            return None
        try:
            return self.create_token(name, Role(row.role), "session", SESSION_S, user=name)
        except StoreError:  # on a full disk people must still see the alarms. This session ends with the process
            token = _new_token()
            self._unstored[_digest(token)] = row, self._clock() + SESSION_S
            return token

    def create_token(
        self,
        name: str,
        role: Role,
        kind: TokenKind = "api",
        lasts_s: float | None = None,
        *,
        user: str | None = None,
        by: str | None = None,
    ) -> str:
        """Only its digest is stored, so it cannot be shown again."""
        token, now = _new_token(), self._clock()
        row = {"digest": _digest(token), "kind": kind, "name": _checked(name), "role": role, "user": user}
        with self._store.write() as connection:
            connection.execute(
                insert(tokens).values(**row, created_at=now, expires_at=None if lasts_s is None else now + lasts_s)
            )
            if kind == "api":
                self._record(connection, "token created", by, f"{name}: {role}")
        return token

    def identify(self, token: str) -> Identity | None:
        """While the database is away, those who were known a moment ago still are, and so still see alarms."""
        digest, known = _digest(token), None
        try:
            with self._store.read() as connection:
                query = select(tokens).where(tokens.c.digest == digest, tokens.c.kind != "link")
                if row := connection.execute(query).first():
                    known = Identity(row.name, Role(row.role)), row.expires_at or math.inf
                elif digest in self._unstored:
                    user, ends = self._unstored[digest]
                    if connection.execute(select(users).filter_by(name=user.name)).first() == user:
                        known = Identity(user.name, Role(user.role)), ends
            if known and row and row.kind == "session" and 0 < known[1] - self._clock() < SESSION_S - RENEW_AFTER_S:
                with self._store.write() as connection:
                    connection.execute(update(tokens).filter_by(id=row.id).values(expires_at=self._clock() + SESSION_S))
        except StoreError:
            if (known := known or self._known.get(digest)) is None:
                raise
        if known is None or known[1] <= self._clock():
            self._known.pop(digest, None)
            return None
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        self._known[digest] = known
        return known[0]

    def redeem(self, link: str) -> Identity | None:
        """Who a one-time link stands for. It then works no more."""
        query = delete(tokens).where(tokens.c.digest == _digest(link), tokens.c.kind == "link").returning(tokens)
        with self._store.write() as connection:
            row = connection.execute(query).first()
        return Identity(row.name, Role(row.role)) if row and (row.expires_at or math.inf) > self._clock() else None

    def log_out(self, token: str) -> None:
        if self._unstored.pop(_digest(token), None) is None:
            with self._store.write() as connection:
                connection.execute(delete(tokens).filter_by(digest=_digest(token), kind="session"))
        self._known.pop(_digest(token), None)

    def tokens(self) -> list[Token]:
        with self._store.read() as connection:
            rows = connection.execute(select(tokens).where(tokens.c.kind == "api").order_by(tokens.c.id))
            every = [Token(row.id, row.name, Role(row.role), row.created_at, row.expires_at) for row in rows]
        return [token for token in every if (token.expires_at or math.inf) > self._clock()]

    def revoke(self, token_id: int, by: str) -> None:
        with self._store.write() as connection:
            query = delete(tokens).where(tokens.c.id == token_id, tokens.c.kind == "api")
            if (name := connection.scalar(query.returning(tokens.c.name))) is None:
                raise NotFoundError(f"there is no token {token_id}")
            self._record(connection, "token revoked", by, name)
        self._known.clear()

    @cached_property
    def _decoy(self) -> str:
        """Checked for a name that is not there, so that the time taken does not give names away."""
        return self._hasher.hash(secrets.token_hex())

    def _hashed(self, password: str) -> str:
        if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
            raise RoundsmanError(f"a password has from {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters")
        with self._checking:
            return self._hasher.hash(password.encode(errors="replace"))

    def _change(self, name: str, values: dict[str, str] | None, action: str, by: str) -> None:
        name = name.strip().casefold()
        admins = select(func.count()).where(users.c.role == Role.ADMIN)
        change = delete(users) if values is None else update(users).values(**values)
        with self._store.write() as connection:
            had_admin = connection.scalar(admins)
            if not connection.execute(change.where(users.c.name == name)).rowcount:
                raise NotFoundError(f'there is no user "{name}"')
            if had_admin and not connection.scalar(admins):
                raise RoundsmanError(f'"{name}" is the only admin; make another first')
            connection.execute(delete(tokens).where(tokens.c.user == name))
            self._record(connection, action, by, name)
        self._known.clear()

    def _record(self, connection: Connection, action: str, by: str | None, note: str) -> None:
        write_events(connection, (), [Entry(self._clock(), action, by, note)])

    def _throttle(self, keys: list[tuple[str, str]]) -> None:
        now = self._clock()
        for key, (_, then) in list(self._failures.items())[:2]:  # the oldest
            if now - then > FORGET_S or len(self._failures) > MOST_REMEMBERED:
                self._failures.pop(key, None)
        for key in keys:
            count, then = self._failures.get(key, (0, 0.0))
            wait_s = then + min(2.0 ** min(count - FREE_TRIES + 1, 20), LONGEST_WAIT_S[key[0]]) - now
            if count >= FREE_TRIES and wait_s > 0 and then <= now:  # a clock that is set back must lock nobody out
                raise ThrottledError(wait_s)


def _checked(name: str) -> str:
    if not 0 < len(name.strip()) <= MAX_NAME_LENGTH or not name.isprintable():
        raise RoundsmanError(f"a name has from 1 to {MAX_NAME_LENGTH} printable characters")
    return name.strip()


def _new_token() -> str:
    return f"rm_{secrets.token_urlsafe(32)}"


def _digest(token: str) -> str:
    """Tokens are long and random, so a quick hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
