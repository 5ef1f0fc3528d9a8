import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

from playwright.sync_api import expect

from roundsman.demo.faults import FAULTS, Faults
from tests.browsing import Browsers, chromium, connected
from tests.served import Client, eventually


@contextmanager
def demo(folder):
    command = [sys.executable, "-m", "roundsman", "demo", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "simulated" in process.stdout.readline(), process.stderr.read()
            site = Client(folder)
            site.link = process.stdout.readline().split()[-1]
            site.connect(site.link.partition("/enter")[0])
            with site.http:
                yield site
        finally:
            process.terminate()
        site.said = process.stderr.read()
    assert (process.returncode, "Traceback" in site.said) == (0, False), site.said


def test_each_fault_is_noticed_at_its_own_point_and_nowhere_else(tmp_path):
    with demo(tmp_path) as site, chromium() as browser:
        page = (visit := Browsers(browser))(site, None, None)
        page.goto(site.link)
        expect(connected(page).get_by_text(re.compile("simulated", re.IGNORECASE)).first).to_be_visible()
        page.get_by_role("link", name="Cause a fault").click()
        connected(page)

        def unnoticed():
            """A short fault that a busy machine misses is caused again. While one is on, its button does nothing."""
            alarms = {(alarm["point"], alarm["cause"]) for alarm in site.alarms()}
            keys = [key for key in FAULTS if wanted[key] not in alarms]
            for key in keys:
                card = page.locator("section", has_text=FAULTS[key].title)
                card.locator("button", has_text="Cause it").dispatch_event("click")
            page.wait_for_timeout(1000)
            return keys

        wanted = {key: (fault.point, "camera" if key == "outage" else "inspection") for key, fault in FAULTS.items()}
        eventually(lambda: not unnoticed(), 180)
        assert visit.problems == []
        visit.close()
        assert {alarm["point"] for alarm in site.alarms()} == {point for point, _ in wanted.values()}
        raised = len(site.alarms())

    with demo(tmp_path) as again:
        again.results_later("pump-104-pressure", 1)
        assert len(again.alarms()) >= raised
    assert ("Teaching" in site.said, "Teaching" in again.said) == (True, False)


def test_the_script_plays_within_a_minute_and_faults_mend():
    clock = SimpleNamespace(now=0)
    (faults := Faults(lambda: clock.now)).begin_script()
    seen = set()
    for clock.now in range(60):
        seen |= {key for key in FAULTS if faults.size(key) == 1}
    assert seen == FAULTS.keys() - {"outage"}
    clock.now = 1000
    assert not any(map(faults.is_on, FAULTS))


def test_the_demo_keeps_out_of_a_folder_with_other_files(run, tmp_path):
    (tmp_path / "mine.txt").touch()
    assert run("demo", tmp_path).status == 2
    assert len(list(tmp_path.iterdir())) == 1
