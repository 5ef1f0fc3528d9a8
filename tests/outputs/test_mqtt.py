import json
import re

import jinja2
import pytest

from roundsman.errors import RoundsmanError
from roundsman.outputs.mqtt.source import number_in
from tests.served import Served, eventually

ROOT = "roundsman/test-works"


def section(broker, **others):
    return {"kind": "MQTT", "url": broker.url, "retry_every": "0.1s"} | others


def retained(broker, topic):
    """What a newcomer is given."""
    newcomer = broker.listen(topic, "end")
    newcomer.say("end", "")
    eventually(lambda: newcomer.on("end"))
    newcomer.client.disconnect()
    return {each.place: each.payload for each in newcomer.heard if each.about}


def test_states_are_retained_events_are_not_and_no_doubt_looks_good(plant, broker):
    heard = broker.listen("#")
    site = plant.start(outputs={"home": section(broker)})
    state = heard.last("clamp/state", quality="good", verdict="pass", value=40, unit="°C", alarm=None)
    assert {name: zone["value"] for name, zone in state["zones"].items()} == {"a": 30, "b": 40}
    assert eventually(lambda: heard.on("clamp/result"))[0].json["result"]["value"] == 40
    alarm = plant.heat()
    heard.last("/alarms", type="alarm.raised", subject="clamp")
    heard.last("clamp/state", verdict="fail", alarm=alarm.id, acknowledged=False)
    found = retained(broker, "#")
    assert (found.keys(), found[f"{ROOT}/status"]) == ({f"{ROOT}/status", f"{ROOT}/points/clamp/state"}, b"online")

    plant.camera.fault = "drop"
    state = heard.last("clamp/state", quality="offline", verdict="unknown", value=None, alarm=alarm.id)
    assert {(zone["verdict"], zone["value"]) for zone in state["zones"].values()} == {("unknown", None)}
    plant.camera.fault = None
    heard.last("clamp/state", quality="good")
    site.recorder.send = lambda round_: None  # its watcher falls silent, which makes no event
    site.recorder.board.patience_s = lambda name: (0.2, 0.2)
    heard.last("clamp/state", quality="stale", verdict="unknown", value=None)


def test_a_site_that_stops_or_is_killed_is_shown_as_offline(plant, broker):
    heard = broker.listen("#")
    is_now = lambda word: eventually(lambda: [each.payload for each in heard.on("/status")][-1:] == [word])  # noqa: E731
    plant.start(outputs={"home": section(broker)})
    heard.last("clamp/state", quality="good")
    heard.client.loop_stop()  # a subscriber that lags, so that the broker holds earlier states for it
    quick = broker.listen(f"{ROOT}/points/clamp/state")
    eventually(lambda: len(quick.heard) > 25)
    plant.stop()
    heard.client.loop_start()
    is_now(b"offline")
    heard.last("clamp/state", quality="stale", verdict="unknown", value=None)
    with Served(plant.folder) as site:
        is_now(b"online")
        site.process.kill()
        is_now(b"offline")
    assert retained(broker, f"{ROOT}/status") == {f"{ROOT}/status": b"offline"}


def test_alarms_raised_while_the_broker_is_away_arrive_in_order(plant, broker):
    heard = broker.listen(f"{ROOT}/alarms", session="control-room")
    site = plant.start(points={"clamp": plant.point(every=None)}, outputs={"home": section(broker)})
    site.outputs.send_test("home", "Ann")
    broker.stop()
    for number in range(50):
        plant.celsius = 30.0, 40.0 if number % 2 else 90.0
        site.points.trigger("clamp")
    plant.problem("home", "connection refused")
    broker.start()
    eventually(lambda: len(heard.heard) >= 50)
    assert [each.json["action"] for each in heard.heard] == ["raised", "cleared"] * 25
    eventually(lambda: plant.state("home").ok and plant.state("home").backlog == 0)


def test_tls_a_password_and_an_access_list(plant, broker):
    guarded = section(broker, **broker.guarded("box", "right one", "allowed/#"))
    sound = guarded | {"password": "right one"}
    outputs = {
        "sound": sound | {"topic": "allowed/box"},
        "forbidden": sound | {"topic": "elsewhere", "timeout": "2s"},
        "wrong": guarded | {"password": "wrong one"},
    }
    heard, site = broker.listen("allowed/#"), plant.start(outputs=outputs)
    heard.last("clamp/state", quality="good")
    assert "passed it on" in site.outputs.send_test("sound", "Ann")
    plant.problem("wrong", "refuses the name and password")
    with pytest.raises(RoundsmanError, match=r"did not come back|forbids a topic|no answer"):
        site.outputs.send_test("forbidden", "Ann")
    assert " one" not in repr([site.outputs.states(), site.settings])
    plant.change(outputs={"strict": {key: value for key, value in sound.items() if key != "ca_file"}})
    plant.problem("strict", "certificate is not trusted")


def test_commands_are_obeyed_only_where_allowed_and_never_from_a_retained_message(plant, broker):
    heard = broker.listen("#")
    heard.say("open/points/clamp/trigger", {"serial": "left over"}, retain=True)
    outputs = {"open": section(broker, topic="open", triggers=True, acknowledgements=True), "shut": section(broker)}
    site = plant.start(points={"clamp": plant.point(every=None)}, outputs=outputs)
    eventually(lambda: len(heard.on("/status")) == 2)
    plant.celsius = 30.0, 90.0
    heard.say(f"{ROOT}/points/clamp/trigger", {"serial": "not allowed"})
    heard.say("open/points/clamp/trigger", {"request": 7, "part_type": "door", "serial": 1001})
    result = heard.last("clamp/answer", request="7", ok=True)["result"]
    assert (result["verdict"], result["part_type"], result["serial"]) == ("fail", "door", "1001")
    alarm = plant.alarm()
    heard.say(f"{ROOT}/alarms/{alarm.id}/acknowledge", {"who": "Nobody"})
    heard.say(f"open/alarms/{alarm.id}/acknowledge", {"who": "Ann"})
    heard.last(f"alarms/{alarm.id}/answer", ok=True)
    assert site.alarms.get(alarm.id).acknowledged_by == "Ann through open"
    heard.say("open/points/clamp/workpiece", {"serial": "coil 9"})
    heard.last("clamp/answer", command="workpiece", ok=True)
    assert site.points.status("clamp").serial == "coil 9"

    refused = {
        "points/none/trigger": ("", "no such point"),
        "points/clamp/trigger": ('{"type": "door"}', "type: Extra"),
        "points/clamp/workpiece": (b"\xff{", "JSON object"),
        "alarms/x/acknowledge": ("", "no such alarm"),
    }
    for topic, (payload, words) in refused.items():
        heard.say(f"open/{topic}", payload)
        answer = heard.last(f"{topic.rpartition('/')[0]}/answer", command=topic.rpartition("/")[2], ok=False)
        assert words in answer["error"]
    assert {each.json["result"]["serial"] for each in heard.on("/result")} == {"1001"}


def test_home_assistant_finds_each_point_and_loses_one_that_is_removed(plant, broker):
    heard = broker.listen("#")
    points = {"clamp": plant.point(), "线夹 1": plant.point(), "接头 1": plant.point()}
    plant.start(points=points, outputs={"home": section(broker, home_assistant=True, triggers=True)})
    eventually(lambda: len(heard.on("/config")) == 3 * 7)
    configs = {topic: json.loads(payload) for topic, payload in retained(broker, "homeassistant/#").items()}
    assert all(re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", topic, re.ASCII) for topic in configs)
    assert len({config["unique_id"] for config in configs.values()}) == 3 * 7
    own = {config["name"]: config for config in configs.values() if config["device"]["name"] == "clamp"}
    assert (own["Zone a"]["unit_of_measurement"], own["Value"]["availability"]) == ("°C", [{"topic": f"{ROOT}/status"}])

    def shown(**wanted):
        state = heard.last("clamp/state", **wanted)
        names = "Verdict", "Alarm", "Value", "Zone a"
        return [jinja2.Template(own[name]["value_template"]).render(value_json=state) for name in names]

    assert shown(quality="good") == ["pass", "OFF", "40.0", "30.0"]
    heard.say(own["Inspect"]["command_topic"], own["Inspect"]["payload_press"])
    heard.last("clamp/answer", ok=True)
    plant.camera.fault = "drop"
    assert shown(quality="offline") == ["None"] * 4
    plant.stop()
    plant.start(points={"clamp": plant.point()})
    eventually(lambda: len(retained(broker, "#")) == 7 + 2)


def test_signals_come_from_topics_and_a_retained_value_is_not_taken(plant, broker):
    heard = broker.listen("none")
    heard.say("/line/current", "999", retain=True)
    signals = {
        "load": {"url": broker.url, "topic": "/line/current", "scale": 0.1},
        "wash": {"output": "home", "topic": "hall/state", "field": "wash.on"},
        "air": {"output": "home", "topic": "hall/state", "field": "air"},
    }
    site = plant.start(signals=signals, outputs={"home": section(broker)})
    values = lambda: {name: signal and signal.value for name, signal in site.points.signals().items()}  # noqa: E731
    eventually(lambda: heard.say("hall/state", {"wash": {"on": True}, "air": "unavailable"}) or values()["wash"])
    assert values() == {"load": None, "wash": 1, "air": None}
    broker.stop()
    broker.start()
    sender = broker.listen("none")
    eventually(lambda: sender.say("/line/current", "4200") or values()["load"] == 420)


@pytest.mark.parametrize(
    ("payload", "field", "number"),
    [
        (b" -12.5\r\n", None, -12.5),
        (b"\xef\xbb\xbfON", None, 1),
        (b'"false"', None, 0),
        (b'{"a": {"b": [1, "7"]}}', "a.b.1", 7),
        (b'{"a.b": 3}', "a.b", 3),
        (b"1,5", None, None),
        (b"", None, None),
        (b'{"a": 1}', None, None),
        (b'{"a": null}', "a", None),
        (b'{"a": 1}', "a.b", None),
        (b'{"a": "17"}', "a.0", None),
        (b"[" * 60_000, "a", None),
        (b"1" * 70_000, None, None),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_a_signals_message_may_be(payload, field, number):
    if number is None:
        with pytest.raises(RoundsmanError, match="its message"):
            number_in(payload, field)
    else:
        assert number_in(payload, field) == number
