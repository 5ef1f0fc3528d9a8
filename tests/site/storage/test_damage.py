"""A damaged database is named, and is never taken for a sound or a new one."""

import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from roundsman.records import Record
from roundsman.result import Result, Verdict
from roundsman.site import housekeeping
from roundsman.site.backup import back_up, restore
from roundsman.site.doctor import check_site
from roundsman.site.ledger import Batch, Ledger
from roundsman.site.site import Site
from roundsman.site.store import DamageError, Store
from roundsman.site.store.integrity import check_integrity
from tests.served import Running, eventually

PAGE = 4096


@pytest.fixture
def folder(tmp_path, posted_site, dial):
    """A site that has run, with results that fill many pages and a value that is longer than one."""
    with Site(folder := posted_site(tmp_path / "site")) as site:
        site.points.post("c", dial.at(7)[0])
    with closing(Store(folder)) as store:
        records = [Record(n, "old", 2e9, Result(Verdict.PASS, source=f"frame-{n:04}")) for n in range(10, 400)]
        Ledger(store).commit(Batch(records, memory={("long", "value"): "x" * 3 * PAGE + "the end"}))
    return folder


def zero_page(folder, holding):
    with (folder / "data/site.db").open("r+b") as file:
        file.seek(file.read().index(holding) // PAGE * PAGE)
        file.write(bytes(PAGE))


def test_a_zeroed_page_is_named_by_doctor_backup_and_restore(folder, tmp_path):
    back_up(folder, backup := tmp_path / "site.zip")
    sound = backup.read_bytes()
    assert {check.state for check in check_site(folder)} == {"ok"}
    zero_page(folder, b"frame-0200")
    damage = "is damaged: part of its results cannot be read"
    assert [damage in check.words for check in check_site(folder) if check.state == "broken"] == [True]
    with pytest.raises(DamageError, match=damage):
        back_up(folder, backup)
    assert backup.read_bytes() == sound

    with zipfile.ZipFile(old := tmp_path / "old.zip", "w") as archive:  # as a release would have made it
        for name in ("site.toml", "data/site.db"):
            archive.write(folder / name, name)
    with pytest.raises(DamageError, match=f"old.zip: its database: {damage}"):
        restore(old, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_page_that_is_zeroed_while_the_site_runs_is_unhealthy_and_an_alarm(folder, dial, monkeypatch):
    monkeypatch.setattr(housekeeping, "EVERY_S", 0.05)
    monkeypatch.setattr(housekeeping, "CHECKING_SHARE", 0.5)
    with Running(folder) as site:
        assert site.http.get(f"{site.url}/healthz").status_code == 200
        zero_page(folder, b"frame-0200")
        [alarm] = eventually(lambda: site.items("/alarms", cause="system"))
        assert alarm["message"].startswith("the database is damaged")  # a query may meet it before the check names it
        eventually(lambda: "part of its results cannot be read" in site.site.store.damage)
        health = site.http.get(f"{site.url}/healthz")
        assert (health.status_code, health.json()["stalls"]) == (503, ["the database is damaged"])
        assert site.site.points.post("c", dial.at(4)[0])[0].result.verdict is Verdict.PASS


def test_every_page_in_use_is_missed_when_it_is_zeroed(folder, tmp_path):
    with closing(sqlite3.connect(path := folder / "data/site.db")) as file:
        file.execute("VACUUM")  # which leaves no page unused
    sound, unnoticed = path.read_bytes(), []
    for start in range(0, len(sound), PAGE):
        (copy := tmp_path / str(start) / "data").mkdir(parents=True)
        (copy / "site.db").write_bytes(sound[:start] + bytes(PAGE) + sound[start + PAGE :])
        try:
            with closing(Store(copy.parent)) as store:
                check_integrity(store)
            unnoticed.append(start // PAGE)
        except DamageError:
            pass
    assert (unnoticed, len(sound) > 40 * PAGE) == ([], True)


@pytest.mark.parametrize(
    ("harm", "damage"),
    [
        (lambda path: path.write_bytes(b""), "the file is empty"),
        (lambda path: path.unlink(), "the file is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[: 9 * PAGE]), "database disk image is malformed"),
        (lambda path: path.write_bytes(b"<html>" * 999), "file is not a database"),
        (lambda path: zero_page(path.parents[1], b"the end"), "a stored value is cut off"),
    ],
    ids=["empty", "missing", "cut", "foreign", "value"],
)
def test_a_database_that_is_lost_does_not_start_as_a_new_site(folder, harm, damage):
    harm(path := folder / "data/site.db")
    left = path.exists() and path.read_bytes()
    for _ in range(2):
        with pytest.raises(DamageError, match=f"site.db: is damaged: {damage}.*Restore a backup"), Site(folder):
            pass
    assert (path.exists() and path.read_bytes()) == left


def test_the_doctor_misses_evidence_whose_files_are_gone(folder):
    shutil.rmtree(folder / "data/pictures")
    assert [check.subject for check in check_site(folder) if check.state == "broken"] == ["Evidence"]
