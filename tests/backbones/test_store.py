import socket

import roundsman


def offline(tmp_path):
    """A machine with empty caches, whose hub refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
    return {
        "HF_HOME": str(tmp_path / "hub"),
        "HF_ENDPOINT": f"http://127.0.0.1:{port}",
        "ROUNDSMAN_BACKBONES": str(tmp_path / "b"),
    }


def test_no_network_on_first_use_gets_one_line_with_the_way_out(run, steel, tmp_path):
    ran = run("teach", "classify", steel / "teach", "-o", tmp_path / "m.rmodel", env=offline(tmp_path))
    assert ran.status == 2
    (error,) = ran.err.splitlines()
    assert "cannot download" in error
    assert "roundsman backbones DIR" in error


def test_a_copied_folder_teaches_offline_and_a_model_needs_neither(run, steel, tmp_path):
    assert run("backbones", tmp_path / "b").status == 0
    assert run("teach", "classify", steel / "teach", "-o", tmp_path / "m.rmodel", env=offline(tmp_path)).status == 0
    assert run("inspect", tmp_path / "m.rmodel", steel / "test/good", env=offline(tmp_path / "bare")).status == 0


def test_a_damaged_backbone_is_named(run, steel, tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b/mobilenet-1.onnx").write_bytes(b"half a download")
    ran = run("teach", "classify", steel / "teach", "-o", tmp_path / "m.rmodel", env=offline(tmp_path))
    assert "mobilenet-1.onnx: the backbone is damaged" in ran.err


def test_models_share_one_loaded_backbone(steel):
    assert roundsman.load(steel / "steel.rmodel").network is roundsman.teach("classify", steel / "teach").network
