from contextlib import closing
from types import SimpleNamespace

import pytest

from roundsman.errors import RoundsmanError
from roundsman.site.store import Store
from roundsman.site.users import Identity, Role, ThrottledError, Users


@pytest.fixture
def clock():
    return SimpleNamespace(now=1000.0)


@pytest.fixture
def users(tmp_path, clock):
    with closing(Store(tmp_path)) as store:
        users = Users(store, lambda: clock.now)
        users.add("Shift-A", "correct horse", Role.ADMIN, "test")
        yield users


def test_a_session_ends_with_its_password_and_nothing_secret_is_stored(users, tmp_path):
    session = users.log_in(" shift-a", "correct horse", "here")
    assert users.identify(session) == Identity("shift-a", Role.ADMIN)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").glob("site.db*"))
    assert b"$argon2id$" in stored
    assert b"correct horse" not in stored
    assert session.encode() not in stored
    users.set_password("shift-a", "battery staple", "test")
    assert users.identify(session) is None


def test_a_session_lasts_while_it_is_used(users, clock):
    session, seen = users.log_in("shift-a", "correct horse", "here"), []
    for days in (10, 10, 10, 15):
        clock.now += days * 86400
        seen.append(bool(users.identify(session)))
    assert seen == [True, True, True, False]


def test_guesses_are_throttled_by_address_and_by_name(users, clock):
    assert [users.log_in("shift-a", "guess", "there") for _ in range(5)] == [None] * 5
    for name, address in (("shift-a", "here"), ("nobody", "there")):
        with pytest.raises(ThrottledError):
            users.log_in(name, "correct horse", address)
    clock.now += 3
    assert users.log_in("shift-a", "correct horse", "here")


def test_a_clock_that_is_set_back_locks_nobody_out(users, clock):
    assert [users.log_in("shift-a", "guess", "there") for _ in range(5)] == [None] * 5
    clock.now -= 3600
    assert users.log_in("shift-a", "correct horse", "here")


def test_tokens_expire_and_a_link_works_once_and_not_as_a_token(users, clock):
    token, link = (users.create_token("panel", Role.VIEWER, kind, 60) for kind in ("api", "link"))
    assert (users.identify(link), users.redeem(token)) == (None, None)
    assert [users.redeem(link), users.redeem(link)] == [users.identify(token), None]
    clock.now += 60
    assert (users.identify(token), users.tokens()) == (None, [])


def test_the_last_admin_stays_and_a_short_password_is_refused(users):
    with pytest.raises(RoundsmanError, match="only admin"):
        users.set_role("shift-a", Role.VIEWER, "test")
    with pytest.raises(RoundsmanError, match="from 8"):
        users.add("shift-b", "short", Role.VIEWER, "test")
    assert users.listed() == [Identity("shift-a", Role.ADMIN)]
