"""A site on PostgreSQL: moving in, backing up, being its only server, and outages."""

import math
import shutil
import stat
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import JSON, Boolean, Double, Text, insert, select

from roundsman.errors import RoundsmanError
from roundsman.geometry import Box
from roundsman.records import Record
from roundsman.result import Finding, Result, Verdict
from roundsman.site.backup import back_up, restore
from roundsman.site.ledger import Batch, Ledger
from roundsman.site.moving import move_site
from roundsman.site.settings import Storage
from roundsman.site.site import Site
from roundsman.site.sitefile import read_settings
from roundsman.site.store import Store, StoreError
from roundsman.site.store.results import read_result
from roundsman.site.store.tables import metadata, tokens
from roundsman.site.users import Role, Users
from tests.postgres import PASSWORD
from tests.served import Running, eventually, login, write_site


def opened(folder):
    return closing(Store(folder, read_settings(folder).storage))


def contents(folder):
    with opened(folder) as store, store.read() as connection:
        rows = {name: connection.execute(select(table)).all() for name, table in metadata.tables.items()}
    return {name: sorted(repr(row) for row in own if "served" not in row) for name, own in rows.items()}


@pytest.fixture
def full(tmp_path):
    """A SQLite site with rows in every table that there is, and whose last token has been deleted."""
    samples = {JSON: {"锈": [1.5, None]}, Boolean: True, Double: 1.7e9 + 1 / 3, Text: "it's 锈"}

    def cell(column, number):
        sample = next((value for kind, value in samples.items() if isinstance(column.type, kind)), number)
        return f"{sample} {number}" if isinstance(sample, str) else sample

    folder = write_site(tmp_path / "site")
    (folder / "site.toml").write_text("# Ours\n" + (folder / "site.toml").read_text())
    with opened(folder) as store, store.write() as connection:
        for table in metadata.sorted_tables:
            connection.execute(insert(table), [{each.name: cell(each, n) for each in table.c} for n in (1, 2, 7)])
        connection.execute(tokens.delete().where(tokens.c.id == 7))
    return folder


def assert_numbering_goes_on(folder):
    with opened(folder) as store:
        Users(store).create_token("new", Role.VIEWER)
        with store.read() as connection:
            assert connection.scalar(select(tokens.c.id).where(tokens.c.name == "new")) == 8


def test_a_site_moves_whole(full, postgres, run):
    before, file = contents(full), (full / "data/site.db").read_bytes()
    ran = run("move", full, postgres.new_database())
    assert (ran.status, PASSWORD in ran.out + ran.err) == (0, False)
    assert "3  alarms" in ran.out
    assert read_settings(full).storage.database
    assert contents(full) == before
    assert (full / "data/site.db").read_bytes() == file
    assert (full / "site.toml").read_text().startswith("# Ours")
    assert stat.S_IMODE((full / "site.toml").stat().st_mode) == 0o600
    assert_numbering_goes_on(full)


def test_a_backup_of_postgresql_is_restored_to_either(full, postgres, tmp_path):
    before = contents(full)
    move_site(full, Storage(database=postgres.new_database()))
    (full / "data/site.db").unlink()
    back_up(full, backup := tmp_path / "site.zip")
    with pytest.raises(RoundsmanError, match="holds a site already"):
        restore(backup, tmp_path / "again")
    assert not (tmp_path / "again").exists()
    for name, storage in {"there": Storage(database=postgres.new_database()), "here": Storage()}.items():
        restore(backup, tmp_path / name, storage)
        assert contents(tmp_path / name) == before
        assert (tmp_path / name / "data/site.db").exists() == (name == "here")
        assert_numbering_goes_on(tmp_path / name)


def test_what_a_move_refuses_changes_nothing(full, postgres, tmp_path):
    url, text = postgres.new_database(), (full / "site.toml").read_text()
    with Site(write_site(tmp_path / "other", storage={"database": url})):
        pass
    latin = postgres.new_database("ENCODING LATIN1 TEMPLATE template0")
    causes = {url: "holds a site already", latin: "UTF8", postgres.url("none"): "does not exist"}
    causes[url.replace(PASSWORD, f"{PASSWORD}x")] = "password authentication failed"
    for typed, cause in (causes | {f"mysql://a:{PASSWORD}@b/c": "must be a URL like"}).items():
        with pytest.raises(RoundsmanError, match=cause) as raised:
            move_site(full, Storage(database=typed))
        assert PASSWORD not in str(raised.value)
    assert (full / "site.toml").read_text() == text
    with Site(running := write_site(tmp_path / "running")), pytest.raises(RoundsmanError, match="being served"):
        move_site(running, Storage(database=postgres.new_database()))


def test_a_site_is_not_served_without_its_past(tmp_path, postgres):
    with Site(write_site(tmp_path)) as site:
        token = site.users.create_token("old", Role.VIEWER)
    write_site(tmp_path, storage={"database": postgres.new_database()})
    with pytest.raises(RoundsmanError, match="roundsman move"), Site(tmp_path):
        pass
    move_site(tmp_path, None)
    with Site(tmp_path) as site:
        assert site.users.identify(token).name == "old"


def test_only_one_serves_a_database_also_after_an_outage(tmp_path, postgres):
    first = write_site(tmp_path / "first", storage={"database": postgres.new_database()})
    second = shutil.copytree(first, tmp_path / "second")
    with opened(first) as store:
        store.hold()
        with pytest.raises(RoundsmanError, match="already being served"), Site(second):
            pass
        postgres.crash()
        postgres.start()
        with Site(second):  # it was quicker
            pass
        with pytest.raises(StoreError, match="served from elsewhere"), store.write():
            pass


def test_what_postgresql_cannot_hold_blocks_nothing(tmp_path, postgres):
    result = Result(Verdict.FAIL, "a\0b", findings=(Finding("x\0", math.nan, Box(0, 0, 1, 1), value=math.inf),))
    long = "".join(f"{n * n * 7919:x}" for n in range(900))  # past what an index takes
    with closing(Store(tmp_path, Storage(database=postgres.new_database()))) as store:
        records = [Record(1, "p", 1.0, result), Record(2, "p", 2.0, replace(result, source="\0"))]
        Ledger(store).commit(Batch(records, memory={("a", "b"): math.nan, ("camera/a", long): True}))
        assert read_result(store, 1).result.reason == "a\N{REPLACEMENT CHARACTER}b"
        assert [Ledger(store).memory[owner] for owner in ("a", "camera/a")] == [{"b": None}, {}]


def test_an_alarm_raised_while_the_database_is_away_is_stored_on_its_return(tmp_path, postgres, cameras, dial):
    sections = {name: login(cameras.add(name, dial.at(value))) for name, value in {"a": 8, "b": 4}.items()}
    points = {name: {"camera": name, "model": dial.model, "every": 0.1, "alarm": {"above": 6}} for name in sections}
    write_site(tmp_path, storage={"database": postgres.new_database()}, cameras=sections, points=points)
    with Running(tmp_path) as site:
        [first] = eventually(site.alarms)
        site.post(f"/alarms/{first['id']}/confirm", note="Seen")
        postgres.crash()
        try:
            cameras.cameras["b"].pictures = dial.at(8)
            eventually(lambda: site.site.points.status("b").alarms)
            assert site.http.post(f"/alarms/{first['id']}/reject").status_code == 503
            eventually(lambda: site.http.get(f"{site.url}/healthz").status_code == 503)
        finally:
            postgres.start()
        eventually(lambda: not site.site.stalls())
        site.restart()
        assert {each["point"]: each["judgement"] for each in site.alarms()} == {"a": "confirmed", "b": None}
        assert len(site.alarms()) == 2
        assert PASSWORD not in site.http.get("/alarms").text
