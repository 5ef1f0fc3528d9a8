import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import roundsman
from roundsman.inspections import modelfile


def altered(source, target, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return target


def with_setting(**changes):
    return lambda data: json.dumps(json.loads(data) | changes)


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_the_same_pictures_give_the_same_bytes_and_so_does_saving_again(steel, tmp_path):
    for name in "ab":
        roundsman.teach("classify", steel / "teach").save(tmp_path / name)
    roundsman.load(tmp_path / "a").save(tmp_path / "c")
    assert len({hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() for name in "abc"}) == 1


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("manifest.json", with_setting(format=4), "newer Roundsman"),
        ("manifest.json", with_setting(kind="smell"), "newer Roundsman"),
        ("manifest.json", with_setting(settings={}), "damaged"),
        ("manifest.json", lambda data: b"[" * 100_000, "damaged"),
        ("backbone.onnx", lambda data: data[:1000], "damaged"),
        ("example.npy", lambda data: as_npy(np.array([print], object)), "damaged"),
        ("head0/means.npy", lambda data: as_npy(np.load(io.BytesIO(data))[::-1]), "stored answer"),
    ],
)
def test_a_changed_model_is_refused(steel, tmp_path, name, change, cause):
    with pytest.raises(roundsman.RoundsmanError, match=f"bad.rmodel: .*{cause}"):
        roundsman.load(altered(steel / "steel.rmodel", tmp_path / "bad.rmodel", name, change))


def test_a_cut_off_or_flipped_or_missing_file_is_refused(steel, tmp_path):
    data = (steel / "steel.rmodel").read_bytes()
    for content in (b"", data[:-500], data[:900_000] + bytes([data[900_000] ^ 1]) + data[900_001:]):
        (tmp_path / "bad.rmodel").write_bytes(content)
        with pytest.raises(roundsman.RoundsmanError, match="damaged"):
            roundsman.load(tmp_path / "bad.rmodel")
    with pytest.raises(roundsman.RoundsmanError, match="No such file"):
        roundsman.load(tmp_path / "none.rmodel")


def test_a_model_that_unpacks_past_the_limit_is_refused(steel, monkeypatch):
    monkeypatch.setattr(modelfile, "MAX_MODEL_BYTES", 10_000)
    with pytest.raises(roundsman.RoundsmanError, match="unpacks to more"):
        roundsman.load(steel / "steel.rmodel")


def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(steel, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    model = roundsman.load(steel / "steel.rmodel")
    (tmp_path / "m.rmodel").write_bytes(b"old")
    monkeypatch.setattr(np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(tmp_path / "m.rmodel")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("m.rmodel", b"old")]


def test_a_watcher_carries_on_from_its_state_and_refuses_anothers(steel):
    model = roundsman.load(steel / "steel.rmodel")
    watcher = model.watch(json.loads(json.dumps(model.watch().state)))
    assert watcher.inspect(steel / "test/pits/pits_000.jpg", 0.0).label == "pits"
    for state in ({"kind": "leak", "version": 1}, {"kind": "classify", "version": 2}):
        with pytest.raises(roundsman.RoundsmanError):
            model.watch(state)


def reading_a_file(place):
    """Moves one of a graph's weights to `secret.bin`, as an initialiser or deep inside a function."""

    def change(data):
        model = onnx.load_from_string(data)
        weight = model.graph.initializer[0]
        if place == "function":
            node = onnx.helper.make_node("Constant", [], ["c"], value=weight)
            model.functions.append(onnx.helper.make_function("own", "f", [], ["c"], [node], model.opset_import))
            weight = model.functions[0].node[0].attribute[0].t
        Path("secret.bin").write_bytes(weight.raw_data)
        onnx.external_data_helper.set_external_data(weight, "secret.bin")
        weight.ClearField("raw_data")
        return model.SerializeToString()

    return change


@pytest.mark.parametrize("place", ["initialiser", "function"])
def test_a_graph_that_would_read_another_file_is_refused(steel, tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    path = altered(steel / "steel.rmodel", tmp_path / "bad.rmodel", "backbone.onnx", reading_a_file(place))
    with pytest.raises(
        roundsman.RoundsmanError, match="refers to another file" if place == "initialiser" else "defines functions"
    ):
        roundsman.load(path)


def test_a_graph_that_only_mentions_a_location_loads(steel, tmp_path):
    note = onnx.ModelProto(doc_string="location: pump room").SerializeToString()  # joined messages merge
    assert roundsman.load(
        altered(steel / "steel.rmodel", tmp_path / "m.rmodel", "backbone.onnx", lambda data: data + note)
    )


def test_a_model_from_before_the_methods_loads(steel, tmp_path):
    def as_released(data):
        manifest = json.loads(data)
        kept = {name: manifest["teaching"][name] for name in ("summary", "digests", "bits", "thermal")}
        return json.dumps(manifest | {"teaching": kept})

    model = roundsman.load(altered(steel / "steel.rmodel", tmp_path / "old.rmodel", "manifest.json", as_released))
    assert model.inspect(steel / "test/pits/pits_000.jpg").label == "pits"
