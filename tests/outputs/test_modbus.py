import csv
import math
import socket
import struct
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roundsman
from roundsman.errors import RoundsmanError
from roundsman.frames.pictures import to_jpeg
from roundsman.outputs.modbus.numbering import Numbering
from roundsman.outputs.modbus.numbers import from_registers, to_registers
from roundsman.scenes.steel import render_steel, write_steel
from roundsman.site.judges.taught import TaughtJudge
from tests.outputs.counterparts import Mbpoll, free_port, is_listening
from tests.served import eventually, login

ANSWER = ("ready", "busy", "valid", "pass", "fail", "empty", "error")
ACK, SET_JOB, TRIGGER = 1028, 1029, 1030
READ_TEST_VALUE = bytes.fromhex("000100000006010300040002")


def serve(plant, master, tables=(), **others):
    site = plant.start(outputs={"plc": {"kind": "modbus", "port": master.port} | others}, **dict(tables))
    eventually(lambda: is_listening(master.port))
    return site


def answer(master):
    return {name: word for name, word in zip(ANSWER, master.read(1012, len(ANSWER)), strict=True) if word}


def give(master, part_type=0, number=0, serial=b""):
    """Raise the trigger, in one request with its part type and serial, and lower it."""
    assert master.write(TRIGGER, 1, part_type, *divmod(number, 2**16), *struct.unpack(">16H", serial.ljust(32, b"\0")))
    assert master.write(TRIGGER, 0)


def finish(master):
    result = eventually(lambda: "valid" in (now := answer(master)) and now)
    assert master.write(ACK, 1)
    assert master.write(ACK, 0)
    assert answer(master) == {"ready": 1}
    return {name: word for name, word in result.items() if name != "valid"}


@pytest.mark.parametrize("order", ["high-first", "low-first"])
def test_a_master_reads_each_point_and_no_doubt_looks_good(plant, master, order):
    site = serve(plant, master, word_order=order)
    real = lambda address: master.read(address, kind="4:float", high_first=order == "high-first")[0]  # noqa: E731
    eventually(lambda: master.read(1000, 2) == [1, 1])
    assert [real(4), real(1002), real(50001), real(50006)] == pytest.approx([1234.5678, 40, 30, 40], abs=0.01)
    assert master.read(1000, 2, kind="3") == master.read(1000, 2, kind="0") == [1, 1]
    alarm = plant.heat()
    assert [master.read(address)[0] for address in (1001, 1007, 50000, 50005, 2, 3)] == [2, 1, 1, 2, 1, 1]
    site.alarms.acknowledge(alarm.id, "Ann")
    plant.camera.fault = "drop"
    eventually(lambda: master.read(1000, 2) == [3, 0])
    assert master.read(1007) + master.read(50000) == [2, 0]
    assert all(math.isnan(real(address)) for address in (1002, 50001, 1052))
    assert master.read(1050, 2) == [0, 0]  # no point is there
    assert not any(master.write(address, 1) for address in (0, 100, 1001, TRIGGER))
    assert "was read from this machine" in site.outputs.send_test("plc", "Ann")


def test_the_heartbeat_stops_and_values_go_stale_when_inspection_stalls(plant, master):
    site = serve(plant, master)
    eventually(lambda: master.read(0)[0] >= 2 and master.read(1000) == [1])
    site.recorder.send = lambda round_: None
    site.recorder.board.patience_s = lambda name: (0.2, 0.2)
    eventually(lambda: master.read(1) == [0])
    stopped_at = master.read(0)
    eventually(lambda: master.read(1006)[0] >= 2)  # the result's age
    assert master.read(0) + master.read(1000, 2) == [*stopped_at, 4, 0]


def test_addresses_stay_put_as_points_come_and_go_and_the_command_prints_them(plant, master, run, tmp_path):
    cool = plant.point(zones={"a": [0.1, 0.2, 0.4, 0.8]})
    outputs = {"plc": {"kind": "modbus", "port": master.port}}
    plant.write(points={"first": cool, "clamp": plant.point()}, outputs=outputs)
    before = run("registers", plant.folder, "--json", "--csv", tmp_path / "map.csv").records
    where = {(row["point"], row["name"]): row["address"] for row in before}
    assert (where["clamp", "value"], where["clamp", "zone b value"]) == (1052, 50011)
    with (tmp_path / "map.csv").open(encoding="utf-8-sig") as file:
        assert [int(row["address"]) for row in csv.DictReader(file)] == [row["address"] for row in before]
    serve(plant, master, {"points": {"new": cool, "clamp": plant.point()}})  # edited before it ever ran
    values = lambda: [str(master.read(start + 2, kind="4:float")[0]) for start in (1000, 1050, 1100)]  # noqa: E731
    eventually(lambda: values() == ["nan", "40.0", "30.0"])
    plant.change(points={"first": cool, "new": cool})
    eventually(lambda: values() == ["30.0", "nan", "30.0"])
    (plant.folder / "data/registers.json").write_text('{"points": {"a": 1000, "b": 1000}}')
    with pytest.raises(RoundsmanError, match=r"registers\.json: is damaged"):
        Numbering.extended(plant.folder / "data", [])


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Scratches fail a door, and pass a liner."""
    folder = tmp_path_factory.mktemp("parts")
    write_steel(folder / "teach", 12, seed=1, labels=("good", "scratches", "patches"))
    roundsman.teach("classify", folder / "teach").save(folder / "door.rmodel")
    roundsman.teach("classify", folder / "teach", good=["scratches"]).save(folder / "liner.rmodel")
    return {name: str(folder / f"{name}.rmodel") for name in ("door", "liner")}


@pytest.fixture
def line(plant, cameras, models):
    rng = np.random.default_rng(1)
    plant.camera = cameras.add("booth", [to_jpeg(render_steel(rng, "scratches")) for _ in range(2)], auth="basic")
    return {"cameras": {"booth": login(plant.camera)}, "points": {"paint": {"camera": "booth", "models": models}}}


def test_the_handshake_judges_each_part_by_its_own_model_and_an_error_is_never_a_pass(plant, master, line, monkeypatch):
    site = serve(plant, master, line, triggers=True, part_types={"Door": 7, "liner": 12})
    latest = lambda: site.points.status("paint").latest  # noqa: E731
    assert answer(master) == {"ready": 1}
    give(master, 7, serial=b"AB-1001")
    eventually(lambda: "valid" in answer(master))
    assert master.read(1020, kind="4:int") + master.read(1024) == [latest().id, 7]
    assert (finish(master), latest().part_type, latest().serial) == ({"fail": 1}, "door", "AB-1001")
    give(master, 12, number=70_000)
    assert (finish(master), latest().part_type, latest().serial) == ({"pass": 1}, "liner", "70000")
    for untaught in (1, 0):
        give(master, untaught)
        assert (finish(master), latest().model) == ({"error": 2}, None)
    give(master, 12, serial=b"\xff\xfe")
    assert finish(master) == {"error": 5}

    assert master.write(SET_JOB, 1, 0, 12, 0, 0, 0)
    eventually(lambda: site.points.status("paint").part_type == "liner")
    assert master.write(TRIGGER + 1, 0)
    assert master.write(TRIGGER, 1, kind="0")  # as a coil
    assert master.write(TRIGGER, 0, kind="0")
    assert finish(master) == {"pass": 1}
    give(master, 99)  # not the workpiece's model
    assert finish(master) == {"error": 2}
    assert master.write(SET_JOB, 0)
    assert master.write(SET_JOB, 1, 0, 99)
    eventually(lambda: site.points.status("paint").part_type is None)

    judge = TaughtJudge.judge
    monkeypatch.setattr(TaughtJudge, "judge", lambda *given: replace(judge(*given), counted=False))
    give(master, 12)
    assert (finish(master), master.read(1001)) == ({"empty": 1}, [3])
    plant.camera.fault = "drop"
    give(master, 12)
    assert finish(master) == {"error": 1}


def test_a_late_result_is_never_taken_for_the_next_parts(plant, master, line):
    pictures, let_go = plant.camera.pictures, threading.Event()
    line["cameras"]["booth"]["timeout"] = "60s"
    serve(plant, master, line, triggers=True)
    give(master, 2)
    eventually(lambda: answer(master) == {"valid": 1, "pass": 1})
    plant.camera.pictures = lambda: let_go.wait(60) and pictures[0]
    give(master, 2)  # with no ack for the last
    assert answer(master) == {"busy": 1}
    give(master, 1)
    let_go.set()
    assert finish(master) == {"error": 3}

    let_go.clear()
    plant.change(outputs={"plc": plant.tables["outputs"]["plc"] | {"trigger_timeout": "0.1s"}})
    plant.site.outputs.send_test("plc", "Ann")
    give(master, 2)
    assert finish(master) == {"error": 4}
    let_go.set()


def test_signals_are_written_by_a_plc_or_polled_from_one(plant, master):
    url = f"modbus://127.0.0.1:{master.port}"  # the site's own server stands in for a PLC
    signals = {
        "load": {"output": "plc", "address": 100, "type": "float32"},
        "air": {"output": "plc", "address": 102, "scale": 0.1},
        "polled": {"url": url, "address": 4, "type": "float32", "table": "input", "every": "50ms", "offset": -1000},
        "bit": {"url": url, "address": 102, "table": "coil", "every": "50ms"},
        "beyond": {"url": url, "address": 65535, "type": "int32", "every": "50ms"},
    }
    signals |= {name: signal | {"timeout": "1s"} for name, signal in signals.items() if "url" in signal}
    site = serve(plant, master, {"signals": signals})
    values = lambda: [signal and round(signal.value, 1) for signal in site.points.signals().values()]  # noqa: E731
    eventually(lambda: values() == [None, None, 234.6, 0, None])
    assert not master.write(100, 1)  # half of a float
    assert master.write(100, 420.5, kind="4:float")
    assert master.write(102, 2**16 - 55)
    eventually(lambda: values() == [420.5, -5.5, 234.6, 1, None])
    assert master.write(100, 0x7FC0, 0)  # NaN
    assert values()[0] == 420.5
    plant.change(outputs={"plc": {"kind": "modbus", "port": master.port, "retry_every": "1s"}})
    restarted = time.monotonic()
    eventually(lambda: values()[3] == 0 and site.points.signals()["polled"].time > restarted)


def test_a_taken_port_is_a_problem_until_it_is_free(plant):
    with socket.create_server(("127.0.0.1", port := free_port())):
        site = plant.start(outputs={"plc": {"kind": "modbus", "port": port, "retry_every": "0.1s", "alarm_after": 0}})
        assert "address already in use" in plant.alarm("plc").message
        with pytest.raises(RoundsmanError, match="cannot listen"):
            site.outputs.send_test("plc", "Ann")
    plant.alarm("plc", active=False)


def test_only_the_listed_clients_are_served_and_rubbish_harms_nobody(plant, master):
    serve(plant, master, clients=["127.0.0.2/32"])

    def ask(source, request=READ_TEST_VALUE):
        with socket.create_connection(("127.0.0.1", master.port), 60, (source, 0)) as connection:
            try:
                connection.sendall(request)
                connection.shutdown(socket.SHUT_WR) if request.startswith(b"GET") else None
                return connection.recv(100)
            except OSError:
                return b""

    ask("127.0.0.2", b"GET / HTTP/1.1\r\n\r\n" * 50)
    assert ask("127.0.0.2")[-4:] == struct.pack(">f", 1234.5678)
    assert ask("127.0.0.3") == b""
    assert Mbpoll(master.port).read(4, kind="4:float") == pytest.approx([1234.57])


def test_requests_sent_together_get_the_answers_and_exceptions_that_the_standard_names(plant, master):
    serve(plant, master, {"signals": {"air": {"output": "plc", "address": 100}}})
    exchanges = {
        "17 0064 0001 0064 0001 02 0012": "17 02 0012",  # write, then read
        "16 0064 00f2 0025": "16 0064 00f2 0025",  # write through a mask
        "03 0064 0001": "03 02 0017",
        "03 0000 007e": "83 03",  # one register too many
        "03 ffff 0002": "83 02",
        "05 0064 1234": "85 03",  # neither on nor off
        "06 0000 0001": "86 02",
        "14 07 06 0001 0000 0001": "94 01",  # read a file
        "15 09 06 0001 0000 0001 0001": "95 01",
        "18 0000": "98 01",  # read a queue
        "08 0004 0000": "88 01",  # listen only
        "41 00": "c1 01",
    }

    def framed(number, text):
        return struct.pack(">HHHB", number, 0, 1 + len(pdu := bytes.fromhex(text)), 255) + pdu

    with socket.create_connection(("127.0.0.1", master.port), 60) as connection, connection.makefile("rb") as heard:
        connection.sendall(b"".join(framed(*each) for each in enumerate(exchanges, 1)))
        answers = [(head := heard.read(6)) + heard.read(head[5]) for _ in exchanges]
    assert sorted(answers) == [framed(*each) for each in enumerate(exchanges.values(), 1)]


@given(st.integers(-(2**31), 2**31 - 1), st.sampled_from(["high-first", "low-first"]))
def test_numbers_come_back_from_registers(number, order):
    assert from_registers(to_registers(number, "int32", order), "int32", order) == number
    assert from_registers(to_registers(number, "uint16", order), "uint16", order) == number % 2**16
    assert from_registers(to_registers(number, "float32", order), "float32", order) == pytest.approx(number)
