import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from roundsman.site.backup import back_up, restore
from roundsman.site.site import Site
from roundsman.site.sitefile import read_text
from roundsman.site.store.pictures import evidence_of
from tests.served import write_site


def test_linked_folders_are_held_and_a_watched_folder_or_a_loop_is_not(tmp_path, posted_site, dial, caplog):
    folder = posted_site(tmp_path / "site", cameras={"c": {"url": "posted"}, "w": {"url": "inbox"}})
    for name in ("data", "inbox"):
        (tmp_path / "disk" / name).mkdir(parents=True)
        (folder / name).symlink_to(tmp_path / "disk" / name)
    (folder / "inbox/frame.jpg").write_bytes(b"theirs")
    (folder / "data/up").symlink_to(tmp_path)
    (folder / "manuals").symlink_to(tmp_path / "unmounted")
    with Site(folder) as site:
        site.points.post("c", dial.at(7)[0])
        back_up(folder, tmp_path / "site.zip")
    with zipfile.ZipFile(tmp_path / "site.zip") as archive:
        names = archive.namelist()
    assert [name for name in names if "site.db" in name or "frame" in name or "/up/" in name] == ["data/site.db"]
    assert "manuals links to" in caplog.text
    shutil.rmtree(tmp_path / "disk")
    restore(tmp_path / "site.zip", tmp_path / "new")
    with Site(tmp_path / "new") as site:
        assert evidence_of(site.store, 1)["raw"].read_bytes() == dial.at(7)[0]


@pytest.mark.parametrize("typed", ["../shelf/dial.rmodel", "ABSOLUTE", ".hidden/dial.rmodel"])
def test_a_model_from_outside_the_site_is_restored_where_it_would_be_missing(tmp_path, dial, typed):
    typed = typed.replace("ABSOLUTE", str(tmp_path / "shelf/dial.rmodel"))
    points = {"one": {"camera": "c", "model": typed}, "typed": {"camera": "c", "models": {"door": typed}}}
    folder = write_site(tmp_path / "site", cameras={"c": {"url": "posted"}}, points=points)
    (folder / typed).parent.mkdir()
    shutil.copy(dial.model, folder / typed)
    back_up(folder, tmp_path / "site.zip")
    restore(tmp_path / "site.zip", tmp_path / "beside")
    assert (read_text(tmp_path / "beside") == read_text(folder)) == ("shelf" in typed)
    (folder / typed).unlink()
    restore(tmp_path / "site.zip", tmp_path / "elsewhere")
    with Site(tmp_path / "elsewhere") as site:
        assert [each.result.verdict for each in site.points.post("c", dial.at(4)[0], part_type="door")] == ["pass"] * 2


KILLED = """
import os, sys, pathlib
from roundsman.site import backup
setattr(backup, sys.argv[1], lambda *_: os.kill(os.getpid(), 9))
backup.back_up(pathlib.Path(sys.argv[2]), pathlib.Path(sys.argv[3]))
"""


@pytest.mark.parametrize("within", ["_pack", "_add"])
def test_a_killed_backup_leaves_nothing(tmp_path, within):
    (out := tmp_path / "out").mkdir()
    killed = subprocess.run([sys.executable, "-c", KILLED, within, write_site(tmp_path / "site"), out / "site.zip"])
    assert (killed.returncode, list(out.iterdir())) == (-9, [])


def test_what_a_kill_left_on_another_file_system_goes_with_the_next_backup(tmp_path):
    (out := tmp_path / "out").mkdir()
    for name in (".0123456789ab.part", ".ba9876543210.part/site.db", ".0a0a0a0a0a0a.part/site.db", "theirs.part"):
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(b"half")
    for path in set(out.rglob("*")) - {out / ".0a0a0a0a0a0a.part/site.db"}:  # which another backup is writing now
        os.utime(path, (1e9, 1e9))
    back_up(write_site(tmp_path / "site"), out / "site.zip")
    assert sorted(path.name for path in out.iterdir()) == [".0a0a0a0a0a0a.part", "site.zip", "theirs.part"]


def test_a_backup_is_whole_and_private_where_hard_links_are_forbidden(tmp_path, monkeypatch):
    def forbid(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "link", forbid)
    back_up(write_site(tmp_path / "site"), backup := tmp_path / "site.zip")
    restore(backup, tmp_path / "new")
    assert (read_text(tmp_path / "new"), backup.stat().st_mode & 0o777) == (read_text(tmp_path / "site"), 0o600)
