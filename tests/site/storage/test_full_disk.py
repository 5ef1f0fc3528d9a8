"""A site whose disk is full, or whose database takes nothing."""

import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from roundsman.errors import RoundsmanError
from roundsman.records import Action, Alarm, AlarmEvent, Cause
from roundsman.site import housekeeping
from roundsman.site.ledger import Batch, Ledger
from roundsman.site.site import Site
from roundsman.site.store import Store, StoreError
from roundsman.site.store.alarms import read_journal
from roundsman.site.store.pictures import evidence_of
from roundsman.site.store.spill import FILE_NAME as SPILL
from roundsman.site.users import Role, Users
from tests.served import Served, eventually

ALARM = Alarm(1, Cause.INSPECTION, ("p",), ("p",), "Hall", "Hall", "high", "wet", ("wet",), 1.0, 1.0, result_id=9)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while file.write(bytes(2**20)):
            pass


def refuse(connection, batch):
    raise StoreError("the database has gone")


def hook(receiver):
    return {"hook": {"kind": "webhook", "url": receiver.url, "retry_every": "0.1s"}}


def steps(receiver, subject="p"):
    return [event["action"] for event in receiver.events(subject=subject)]


def test_serve_starts_watches_and_tells_on_a_full_disk_and_a_kill_loses_no_alarm(
    small_disk, tmp_path, posted_site, dial, receiver
):
    with Site(folder := posted_site(small_disk / "site")) as first:
        first.users.add("ann", "correct horse", Role.ADMIN, "test")
    site = Served(posted_site(folder, outputs=hook(receiver)))
    site.log = Path("/dev/full")
    (folder / "data/reserve").unlink(missing_ok=True)  # an earlier run has spent it
    fill(small_disk)
    with site:
        assert site.http.post("/cameras/c/pictures", content=dial.at(7)[0]).json()["items"][0]["verdict"] == "fail"
        [told] = eventually(lambda: receiver.events(subject="p"))
        assert (told["action"], told["sequence"]) == ("raised", None)
        eventually(lambda: receiver.events(subject="store"))
        signed_in = site.http.post(
            f"{site.url}/login", data={"name": "ann", "password": "correct horse"}, headers={"Origin": site.url}
        )
        assert signed_in.status_code == 303
        site.kill()

    (small_disk / "filler").unlink()
    with Site(folder) as site:
        alarm = site.alarms.get(told["alarm"]["id"])
        assert (alarm.point, alarm.active, alarm.message) == ("p", True, told["alarm"]["message"])
        assert [entry.action for entry in read_journal(site.store, alarm_id=alarm.id).items] == ["raised"]


def test_when_room_returns_the_alarm_is_stored_with_its_evidence_and_not_sent_again(
    small_disk, posted_site, dial, receiver, monkeypatch
):
    monkeypatch.setattr(housekeeping, "EVERY_S", 0.05)
    with closing(Store(folder := posted_site(small_disk / "site", outputs=hook(receiver)))) as store:
        Users(store).add("ann", "correct horse", Role.ADMIN, "test")
    fill(small_disk)
    with Site(folder) as site:
        site.points.post("c", dial.at(7)[0])
        [told] = eventually(lambda: receiver.events(subject="p"))
        session = site.users.log_in("ann", "correct horse", "here")
        assert site.users.identify(session).name == "ann"
        eventually(lambda: receiver.events(subject="store"))  # which follows, so the first is marked as sent
        (small_disk / "filler").unlink()
        eventually(lambda: evidence_of(site.store, told["alarm"]["id"]).keys() == {"raw", "drawn"})
        site.points.post("c", dial.at(4)[0])
        eventually(lambda: "cleared" in steps(receiver))
        assert steps(receiver) == ["raised", "cleared"]

        eventually(lambda: not site.store._is_unshared)
        other = [sys.executable, "-m", "roundsman", "user", "password", folder, "ann"]
        subprocess.run(other, input=b"battery staple\n", check=True)
        assert site.users.identify(session) is None


def test_stored_steps_go_out_before_those_in_memory(tmp_path, posted_site, dial, receiver):
    receiver.status = 503
    with Site(posted_site(tmp_path, outputs=hook(receiver))) as site:
        site.points.post("c", dial.at(7)[0])
        site.recorder.ledger.writers.append(refuse)
        site.points.post("c", dial.at(4)[0])
        receiver.status = 200
        eventually(lambda: len(steps(receiver)) == 2)
        assert steps(receiver) == ["raised", "cleared"]


def test_an_alarm_that_outlasts_a_stop_stands_until_a_frame_shows_otherwise(tmp_path, posted_site, dial):
    with Site(posted_site(tmp_path)) as site:
        site.recorder.ledger.writers.append(refuse)
        site.points.post("c", dial.at(7)[0])
    with Site(tmp_path) as site:
        assert site.points.post("c", b"rubbish")[0].result.verdict == "unknown"
        [alarm] = site.points.status("p").alarms
        assert (alarm.active, evidence_of(site.store, alarm.id)["raw"].read_bytes()) == (True, dial.at(7)[0])


def test_spilled_steps_are_stored_once_whenever_the_kill_falls(tmp_path):
    with closing(Store(tmp_path)) as store:
        for number in (1, 2):  # two runs, in neither of which the database takes anything
            (ledger := Ledger(store)).writers.append(refuse)
            ledger.record(Batch(events=[AlarmEvent(replace(ALARM, id=number), Action.RAISED, 1.0)]))
        with (spill := store.data / SPILL).open("r+b") as file:
            file.seek(file.read().index(b"\0"))
            file.write(b'{"after": 2, "eve')
        left = spill.read_bytes()
        assert Ledger(store).last_result_id == 9
        for _ in range(2):  # the second time, as if killed between the commit and the clearing of the file
            spill.write_bytes(left)
            Ledger(store).commit(Batch())
        assert [entry.alarm_id for entry in read_journal(store).items] == [2, 1]


def test_a_stop_that_would_lose_an_alarm_is_an_error_that_names_it(tmp_path, posted_site, dial):
    (posted_site(tmp_path) / "data" / SPILL).mkdir(parents=True)
    with pytest.raises(RoundsmanError, match=r"not stored: 1 \(p: .* is above 6 bar"), Site(tmp_path) as site:  # noqa: PT012
        site.recorder.ledger.writers.append(refuse)
        site.points.post("c", dial.at(7)[0])


def test_another_programs_file_costs_no_evidence_and_the_journal_says_what_went(
    small_disk, posted_site, dial, monkeypatch
):
    monkeypatch.setattr(housekeeping, "EVERY_S", 0.05)
    with Site(posted_site(small_disk / "site", storage={"min_free": "90MB"})) as site:
        for value in (4, 7, 4, 7, 4):
            site.points.post("c", dial.at(value)[0])
        site.alarms.acknowledge(1, "ann", "real", "confirmed")
        evidence = set(site.store.pictures.glob("*/alarm-1-*"))
        routine = set(site.store.pictures.glob("*/*")) - evidence
        (small_disk / "theirs").write_bytes(bytes(30_000_000))
        eventually(lambda: [alarm for alarm in site.alarms.open() if alarm.subjects == ("disk",)])
        assert (len(evidence), set(site.store.pictures.glob("*/*"))) == (6, evidence)
        [entry] = eventually(lambda: [e for e in read_journal(site.store).items if e.action == "deleted to make room"])
        assert entry.note == f"{len(routine)} routine pictures, for min_free"
