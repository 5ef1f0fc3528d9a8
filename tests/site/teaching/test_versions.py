import threading
from pathlib import Path

import pytest

from roundsman.errors import RoundsmanError
from roundsman.site.site import Site
from roundsman.site.teaching import versions as module
from roundsman.site.teaching.lesson import Subject
from roundsman.site.teaching.versions import Versions
from tests.served import write_site


def test_old_versions_go_but_never_one_in_use_or_from_elsewhere_or_another_s_file(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MOST_KEPT", 2)
    versions, file = Versions(tmp_path, Subject("p", "leak"), threading.RLock()), tmp_path / "new"
    (tmp_path / "models").mkdir()
    (tmp_path / "models/p-v2.rmodel").write_text("the user's own")
    for number, by in enumerate([None, "me", "me", "me", "me"]):
        file.write_text(str(number))
        versions.add(file, by, ())
    assert versions.add(file, "me", ()).number == 6  # the same model again
    versions.prune([versions.get(3).version])
    assert [each.number for each in versions.listed()] == [6, 5, 3, 1]
    assert sorted(path.stem for path in (tmp_path / "models").iterdir()) == ["p-v1", "p-v2", "p-v3", "p-v5", "p-v6"]


def test_a_model_file_can_be_brought(tmp_path, dial):
    points = {kind: {"camera": "line", "kind": kind} for kind in ("gauge", "leak")}
    with Site(write_site(tmp_path, cameras={"line": {"url": "posted"}}, points=points)) as site:
        teacher, data = site.teaching, Path(dial.model).read_bytes()
        with pytest.raises(RoundsmanError, match=r"^a\.rmodel: is a gauge model"):
            teacher.bring(teacher.subject("leak"), data, "a.rmodel", "me")
        with pytest.raises(RoundsmanError, match=r"^a\.rmodel: not a Roundsman model"):
            teacher.bring(gauge := teacher.subject("gauge"), data[:999], "a.rmodel", "me")
        teacher.use(gauge, teacher.bring(gauge, data, "a.rmodel", "me").number, "me")
        assert (site.settings.points["gauge"].model, site.settings.points["gauge"].trial) == (
            "models/gauge-v1.rmodel",
            True,
        )
