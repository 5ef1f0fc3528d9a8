"""Webhooks, and through them the outbox."""

import base64
import hashlib
import hmac
import subprocess
import sys
import time
from functools import partial

import httpx2
import pytest
from sqlalchemy import Connection

from roundsman.errors import RoundsmanError
from roundsman.outputs.webhook import asked_wait_s
from roundsman.site.store import StoreError
from roundsman.site.store.outbox import count_letters
from roundsman.site.users import Role
from tests.outputs.counterparts import Receiver, certify
from tests.served import Running, Served, eventually


def hook(receiver, **others):
    return {"kind": "webhook", "url": receiver.url, "retry_every": "0.1s"} | others


def is_signed(arrival, key):
    headers = arrival.about
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + arrival.payload
    wanted = "v1," + base64.b64encode(hmac.new(key, signed, hashlib.sha256).digest()).decode()
    return headers["webhook-signature"] == wanted and abs(int(headers["webhook-timestamp"]) - arrival.time) < 60


def test_a_receiver_that_asks_for_a_rest_gets_it(plant, receiver):
    receiver.status, receiver.headers["retry-after"] = 429, "2"
    plant.start(outputs={"busy": hook(receiver)})
    before = time.time()
    plant.heat()
    plant.problem("busy", "429")
    receiver.status = 200
    assert eventually(lambda: receiver.heard)[0].time >= before + 2


@pytest.mark.parametrize(
    ("asked", "wait_s"), [("120", 120), ("Sun, 06 Nov 1994 08:50:07 GMT", 30), ("soon", 0), ("-1", 0), ("", 0)]
)
def test_the_forms_of_retry_after(asked, wait_s):
    assert asked_wait_s(httpx2.Headers({"retry-after": asked, "date": "Sun, 06 Nov 1994 08:49:37 GMT"})) == wait_s


def test_an_alarms_steps_arrive_in_order_signed_and_with_the_same_ids_on_every_output(plant, receiver, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "plain words")
    own = hook(receiver, url=f"{receiver.url}/own", secret_env="HOOK_SECRET", token="t0ken")
    site = plant.start(outputs={"made": hook(receiver), "own": own})
    alarm = plant.heat()
    site.alarms.acknowledge(alarm.id, "Ann", "On my way")
    plant.cool()
    eventually(lambda: len(receiver.heard) == 6)
    made, given = ([each for each in receiver.heard if each.place == path] for path in ("/hook", "/hook/own"))
    raised, seen, _ = events = [each.json for each in made]
    assert [each["type"] for each in events] == ["alarm.raised", "alarm.acknowledged", "alarm.cleared"]
    assert raised["alarm"].items() >= {"point": "clamp", "location": "Yard, mast 12", "value": 90, "unit": "°C"}.items()
    assert (raised["link"], seen["who"]) == (f"https://console.test/alarms/{alarm.id}", "Ann")
    assert [each["id"] for each in events] == [each.about["webhook-id"] for each in given]
    assert len({each["id"] for each in events}) == 3
    secret = (plant.folder / "data/outputs/made/secret").read_text()
    assert all(is_signed(each, base64.b64decode(secret.removeprefix("whsec_"))) for each in made)
    assert all(is_signed(each, b"plain words") and each.about["authorization"] == "Bearer t0ken" for each in given)


@pytest.mark.parametrize(("status", "words"), [(500, "answered 500"), (None, "no answer came in time")])
def test_a_dead_output_holds_up_no_other_raises_its_own_alarm_and_catches_up(plant, receiver, status, words):
    with Receiver() as dead:
        dead.status = status
        failing = hook(dead, url=f"{dead.url}/s3cret?key=s3cret", alarm_after="0.1s", timeout="1s")
        site = plant.start(outputs={"dead": failing, "live": hook(receiver)})
        plant.heat()
        plant.cool()
        alarm = plant.alarm("dead")
        assert (alarm.cause, plant.state("dead").ok) == ("output", False)
        plant.problem("dead", words)
        eventually(lambda: plant.state("dead").backlog == len(receiver.events()) >= 3)
        assert "s3cret" not in repr([alarm, site.outputs.states(), site.settings])
        dead.status = 200
        plant.alarm("dead", active=False)
        ids = lambda end: list(dict.fromkeys(each["id"] for each in end.events()))  # noqa: E731
        eventually(lambda: ids(dead) == ids(receiver) and receiver.events(type="alarm.cleared", subject="dead"))
        eventually(lambda: plant.state("dead").backlog == 0)


def test_nothing_is_lost_when_the_site_is_killed_during_an_outage(plant, receiver):
    receiver.stop()
    plant.write(points={"clamp": plant.point(every=None)}, outputs={"hook": hook(receiver)})
    with Served(plant.folder) as site:
        for number in range(10):
            plant.celsius = 30.0, 40.0 if number % 2 else 90.0
            site.post("/points/clamp/trigger")
        site.process.kill()
    receiver.start()
    plant.start()
    eventually(lambda: len(receiver.heard) == 10)
    assert [each["action"] for each in receiver.events()] == ["raised", "cleared"] * 5
    assert (order := [each["sequence"] for each in receiver.events()]) == sorted(order)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_full_backlog_drops_the_oldest_results_and_no_alarm(plant, receiver, database, request):
    if database == "postgresql":
        plant.tables["storage"]["database"] = request.getfixturevalue("postgres").new_database()
    receiver.status = 503
    points = {"clamp": plant.point(every=None)}
    site = plant.start(points=points, outputs={"hook": hook(receiver, results=True, backlog=3)})
    for number in range(12):
        plant.celsius = 30.0, 40.0 if number % 2 else 90.0
        site.points.trigger("clamp", serial=str(number))
    eventually(lambda: plant.state("hook").backlog == 12 + 3)
    plant.stop()
    receiver.status = 200
    plant.start()
    eventually(lambda: len(receiver.heard) == 15)
    assert [each.get("action") or each["result"]["serial"] for each in receiver.events()] == [
        *["raised", "cleared"] * 6,
        *("9", "10", "11"),
    ]


def test_alarms_are_routed_and_those_held_back_go_nowhere(plant, receiver):
    points = {
        "clamp": plant.point(),
        "minor": plant.point(alarm={"above": 70, "priority": "low"}),
        "indoors": plant.point(location="Hall A, switchgear"),
        "on-trial": plant.point(trial=True),
        "washed": plant.point(area="Wash bay"),
    }
    routes = {"all": {}, "grave": {"min_priority": "HIGH"}, "hall": {"areas": "hall a"}, "one": {"points": ["minor"]}}
    outputs = {name: hook(receiver, url=f"{receiver.url}/{name}", **route) for name, route in routes.items()}
    site = plant.start(points=points, outputs=outputs)
    permit = site.alarms.permit("Wash bay", "Ann", "Hosing", 600)
    [plant.heat(name) for name in points]

    def told(name):
        return sorted(each.json["subject"] for each in receiver.heard if each.place == f"/hook/{name}")

    wanted = [["clamp", "indoors", "minor"], ["clamp", "indoors"], ["indoors"], ["minor"]]
    eventually(lambda: list(map(told, routes)) == wanted)
    site.alarms.end_permit(permit.permit_id, "Ann")
    eventually(lambda: told("all") == ["clamp", "indoors", "minor", "washed"])


def test_an_event_is_queued_in_its_alarms_transaction_and_a_lost_database_is_told_of(plant, receiver):
    site = plant.start(outputs={"hook": hook(receiver)})

    def refuse(connection: Connection, batch):
        raise StoreError("the database has gone")

    site.recorder.ledger.writers.append(refuse)  # after the outbox's own rows are in
    plant.heat()
    [word], [alarm] = (eventually(partial(receiver.events, subject=name)) for name in ("store", "clamp"))
    assert (word["sequence"], alarm["sequence"]) == (None, None)
    site.recorder.ledger.writers.remove(refuse)
    eventually(lambda: receiver.events(subject="store", action="cleared"))
    assert len(receiver.events(subject="clamp")) == 1
    assert {each["id"] for each in receiver.events(subject="store", action="raised")} == {word["id"]}


def test_an_edit_restarts_only_what_it_changes_and_keeps_the_backlog(plant, receiver):
    with Receiver() as wrong:
        wrong.status = 404
        site = plant.start(outputs={"a": hook(wrong, alarm_after=0), "b": hook(receiver, causes="inspection")})
        plant.heat()
        plant.alarm("a")
        sent_at = eventually(lambda: plant.state("b").last_sent)
        plant.change(outputs=plant.tables["outputs"] | {"a": hook(receiver, url=f"{receiver.url}/a")})
        eventually(lambda: [each for each in receiver.heard if each.place.endswith("/a")])
        plant.alarm("a", active=False)
        assert plant.state("b").last_sent == sent_at
        plant.change(outputs={"b": hook(receiver, enabled=False)})
        with pytest.raises(RoundsmanError, match="switched off"):
            site.outputs.send_test("b", "Ann")


def test_the_backlog_of_an_output_that_is_taken_out_is_kept_for_a_while(plant, receiver, monkeypatch):
    receiver.status = 503
    plant.start(outputs={"hook": hook(receiver)})
    plant.heat()
    plant.stop()
    site = plant.start(outputs={})
    assert count_letters(site.store) == {("hook", True): 1}
    plant.stop()
    monkeypatch.setattr("roundsman.site.housekeeping.ABANDONED_S", 0)
    site = plant.start()
    eventually(lambda: not count_letters(site.store))


def test_the_api_lists_outputs_and_an_admin_tests_them_with_tls_checked(plant, tmp_path):
    certified = certify(tmp_path)
    with Receiver(certified) as receiver:
        outputs = {"trusting": hook(receiver, ca_file=str(certified[0])), "strict": hook(receiver)}
        with Running(plant.write(outputs=outputs)) as site:
            assert "answered 200 OK" in site.post("/outputs/trusting/test")["outcome"]
            assert [each["who"] for each in receiver.events(type="test")] == ["admin"]
            assert "certificate is not trusted" in site.http.post("/outputs/strict/test").json()["detail"]
            assert site.http.post("/outputs/nothing/test").status_code == 404
            operator = {"Authorization": f"Bearer {site.new_token(Role.OPERATOR)}"}
            assert site.http.post("/outputs/trusting/test", headers=operator).status_code == 403
            first, second = site.items("/outputs")
            assert "certificate is not trusted" in second["problem"]
            assert (first["target"], first["ok"]) == (f"https://127.0.0.1:{receiver.port}", True)
            assert first["last_sent"].startswith(time.strftime("%Y", time.gmtime()))


def test_a_site_without_outputs_loads_none_of_their_libraries_and_starts_no_thread(plant):
    script = """
import pathlib, sys, threading
from roundsman.site.site import Site
with Site(pathlib.Path(sys.argv[1])):
    print({"aiomqtt", "apprise", "asyncua", "pymodbus"} & sys.modules.keys())
    print([each.name for each in threading.enumerate() if "output" in each.name])
"""
    done = subprocess.run([sys.executable, "-c", script, plant.write()], capture_output=True, text=True)
    assert done.stdout == "set()\n[]\n", done.stderr
