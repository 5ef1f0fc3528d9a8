import pytest

import roundsman
from roundsman.frames import find_files
from roundsman.geometry import Box


def watch(folder, zone, tmp_path):
    files = find_files(folder)
    for path in files[:10]:
        (tmp_path / path.name).symlink_to(path)
    watcher = roundsman.teach("leak", tmp_path, zones={"floor": zone}).watch()
    return [watcher.inspect(path, float(second)) for second, path in enumerate(files)]


def test_a_poured_spill_fails_and_stays_failed(shared_data, tmp_path):
    results = watch(shared_data / "leaks" / "pour", (0, 0.42, 1, 1), tmp_path)
    verdicts = [result.verdict for result in results]
    first = verdicts.index("fail")
    assert 18 <= first <= 35
    assert "pass" not in verdicts[first:]
    assert results[35].findings[0].box.iou(Box(205, 290, 340, 365)) > 0.3


@pytest.mark.parametrize(("name", "zone"), [("dry_lobby", (0.25, 0.48, 0.8, 1)), ("dry_plant", (0, 0.5, 0.75, 1))])
def test_dry_footage_never_fails(shared_data, tmp_path, name, zone):
    verdicts = [result.verdict for result in watch(shared_data / "leaks" / name, zone, tmp_path)]
    assert "fail" not in verdicts
    assert verdicts.count("unknown") <= 0.1 * len(verdicts)
