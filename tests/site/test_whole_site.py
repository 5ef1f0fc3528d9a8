"""A whole site through seeded mishaps on a simulated clock, held after each step to a plain model of what it owes.

The model knows only what was done to the plant and when, on the monotonic clock. For many more seeds, run
`python -m benchmarks.site --only mishaps`.
"""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from math import inf

import pytest
from sqlalchemy import select

from roundsman.records import AlarmEvent, Record
from roundsman.site.clock_steps import NOTE_EVERY_S
from roundsman.site.store import Store, StoreError
from roundsman.site.store.tables import alarms, journal, results
from tests.outputs.counterparts import Receiver
from tests.served import eventually
from tests.simulated import SimulatedSite

TICK_S, AFTER_S, FROZEN_S, BLIND_S = 2, 6, 10, 10
SLACK_S = 4 * TICK_S  # a file must rest, and a frame must come
SILENT_S = 2 * 10 + 5 + 3  # the longest that a watcher may go without reporting
COOL, WARM, HOT = 23, 80, 150
RULE = {"above": 70, "urgent_above": 110, "after": AFTER_S}
POINTS = {
    "a": {"every": TICK_S, "area": "yard", "alarm": RULE | {"clear_after": 4}},
    "b": {"every": TICK_S, "area": "yard", "alarm": {"below": -40, "after": AFTER_S}},  # it is graded
    "files": {"every": TICK_S, "area": "hall", "alarm": RULE},
}
CLOCK_STEPS_S = [sign * size for sign in (1, -1) for size in (30, 3600, 86400, 1100 * 86400)]


@dataclass
class Quiet:
    """A shelving or a permit ends between these two. Only a clock that is set while the site is stopped parts them."""

    earliest: float
    latest: float


class Mishaps:
    def __init__(self, folder, seed, receiver):
        self.rng, self.receiver, self.tally = random.Random(seed), receiver, Counter()
        cameras = {name: {"frozen_after": FROZEN_S, "alarm_after": BLIND_S} for name in POINTS}
        cameras["files"]["url"] = "files"
        outputs = {"hook": {"kind": "webhook", "url": receiver.url, "retry_every": "0.1s", "alarm_after": "1h"}}
        self.works = SimulatedSite(folder, POINTS, cameras, outputs=outputs)
        self.cameras, self.now = self.works.cameras, self.works.clock.monotonic
        self.database_is_away, self.files_written, self.events_read = False, 0, 0
        self.steady_since = dict.fromkeys(POINTS, self.now())  # each has been as it is now, and watched
        self.passed_at = dict.fromkeys(POINTS, self.now())
        self.permits, self.shelvings = {}, {}  # by area, and by alarm
        self.called, self.history = set(), {}

    def run(self, ticks):
        weights = {self.heat: 10, self.break_camera: 3, self.mend_camera: 8, self.answer: 5, self.shelve: 2}
        weights |= {self.permit: 2, self.end_permit: 1, self.set_clock: 3, self.restart: 2}
        weights |= {self.cut_output: 2, self.cut_database: 1, self.mend_database: 4, self.edit: 1}
        weights |= {self.set_clock_during_a_delay: 3}
        write, deck = Store.write, []  # mishaps are dealt from a shuffled deck, so that each kind comes in every run

        def failing(store):
            if self.database_is_away:
                raise StoreError("the database is away")
            return write(store)

        with pytest.MonkeyPatch.context() as patch, self.works:
            patch.setattr(Store, "write", failing)
            for tick in range(ticks):
                if self.rng.random() < 0.25:
                    deck = deck or self.rng.sample(list(weights), sum(weights.values()), counts=weights.values())
                    mishap = deck.pop()
                    self.tally[mishap.__name__] += 1
                    with suppress(*[StoreError] * self.database_is_away):  # what cannot be stored is refused
                        mishap(self.rng.choice(list(POINTS)))
                self.tick()
                if tick % 40 == 0:
                    self.check_history()
            self.finish()
        return self.tally

    # What happens

    def heat(self, name):
        camera = self.cameras[name]
        camera.spot_c, self.steady_since[name] = self.rng.choice([COOL, COOL, WARM, HOT]), self.now()

    def break_camera(self, name):
        self.mend_camera(name)
        self.cameras[name].fault = fault = self.rng.choice(["away", "frozen", "rubbish", "hung"])
        self.works.hung |= {name} if fault == "hung" else set()
        self.steady_since[name] = self.now()

    def mend_camera(self, name):
        if self.cameras[name].fault:
            self.cameras[name].fault, self.steady_since[name] = None, self.now()
            self.works.hung.discard(name)

    def answer(self, _):
        if alarm := self.some_alarm():
            self.works.site.alarms.acknowledge(alarm.id, "Ann", None, self.rng.choice([None, "confirmed", "rejected"]))

    def shelve(self, _):
        if alarm := self.some_alarm():
            self.works.site.alarms.shelve(alarm.id, "Ann", "known", seconds := self.rng.choice([20, 60]))
            self.shelvings[alarm.id] = Quiet(self.now() + seconds, self.now() + seconds)

    def permit(self, name):
        area, seconds = POINTS[name]["area"], self.rng.choice([20, 60])
        permit = self.works.site.alarms.permit(area, "Ann", "washing", seconds)
        self.permits[permit.permit_id] = area, Quiet(self.now() + seconds, self.now() + seconds)
        self.heat(name)

    def end_permit(self, _):
        for each in self.works.site.alarms.suppressed()[:1]:
            self.works.site.alarms.end_permit(each.permit_id, "Ann")
            del self.permits[each.permit_id]

    def edit(self, name):
        """It gives the camera a new watcher."""

        def change(document):
            document["cameras"][name]["latency"] = self.rng.random()

        self.works.site.edit(change, "Ann", "latency")
        self.lose_delays([name])

    def set_clock(self, _):
        self.works.clock.set_by(self.rng.choice(CLOCK_STEPS_S))

    def set_clock_during_a_delay(self, name):
        for spot_c, ticks in ((COOL, 4), (WARM, 1)):
            self.cameras[name].spot_c, self.steady_since[name] = spot_c, self.now()
            for _ in range(ticks):
                self.tick()
        self.set_clock(name)

    def restart(self, _):
        self.mend_database()
        self.works.__exit__()
        for _ in range(stopped_ticks := self.rng.choice([0, 3, 10])):
            self.works.clock.advance(TICK_S)
            self.write_file()
        if self.rng.random() < 0.4:
            self.works.clock.set_by(self.rng.choice(CLOCK_STEPS_S))
            for quiet in [*self.shelvings.values(), *(quiet for _, quiet in self.permits.values())]:
                quiet.earliest, quiet.latest = -inf, quiet.latest + stopped_ticks * TICK_S + NOTE_EVERY_S
        self.works.__enter__()
        self.lose_delays(POINTS)

    def lose_delays(self, names):
        """A delay that runs while a watcher is replaced is on the wall clock, which may have been set."""
        self.steady_since |= dict.fromkeys(names, self.now())
        self.passed_at |= dict.fromkeys(names, -inf)

    def cut_output(self, _):
        self.receiver.status = self.rng.choice([200, 503])

    def cut_database(self, _):
        self.database_is_away = True

    def mend_database(self, _=None):
        self.database_is_away = False

    def some_alarm(self):
        found = [alarm for alarm in self.works.site.alarms.open() if alarm.point]
        return self.rng.choice(found) if found else None

    def write_file(self):
        """The folder's camera goes on whether or not the site runs."""
        if (camera := self.cameras["files"]).fault not in ("away", "hung"):
            self.files_written += 1
            data = b"\xff\xd8\xff\xda\xff\xd9" if camera.fault == "rubbish" else camera.fetch().data
            self.works.put("files", f"{self.files_written}.{'jpg' if camera.fault == 'rubbish' else 'tif'}", data)

    def tick(self):
        self.works.clock.advance(TICK_S)
        self.write_file()
        self.works.step()
        for _ in range(20):  # a backlog is worked off in no time
            if not self.works.step(only="files"):
                break
        self.check_events()
        for name in POINTS:
            self.check_point(name)

    # What must hold

    def check_events(self):
        events, self.events_read = self.works.events[self.events_read :], len(self.works.events)
        for event in events:
            if isinstance(event, AlarmEvent) and event.alarm.point:
                self.check_step(event, [each for each in events if isinstance(each, Record)])
        passes = (each for each in events if isinstance(each, Record) and each.result.verdict == "pass")
        self.passed_at |= {each.point: self.now() for each in passes if each.point != "files"}  # files come late

    def check_step(self, event, records):
        alarm, name = event.alarm, event.alarm.point
        if event.calls:
            self.called.add(alarm.id)
            self.tally["calls"] += 1
        if event.action == "cleared":
            self.called.discard(alarm.id)
        if alarm.cause != "inspection":
            return
        if event.action == "cleared":
            self.tally["clearings"] += 1
            passed = [each.result for each in records if each.point == name and each.result.verdict == "pass"]
            assert passed, f"no pass cleared {event}"
            assert all(each.value < COOL + 1 for each in passed)
        if event.action == "raised" and not event.note:  # the end of a permit has one
            assert self.now() - self.passed_at[name] >= AFTER_S, f"its delay was cut short: {event}"
        if event.action == "unshelved":
            assert self.now() >= self.shelvings[alarm.id].earliest, f"it came off the shelf early: {event}"

    def check_point(self, name):
        camera, steady_s = self.cameras[name], self.now() - self.steady_since[name]
        status = self.works.site.points.status(name)
        standing = {alarm.cause: alarm for alarm in status.alarms if name in alarm.standing}
        for alarm in standing.values():
            assert not alarm.quiet or any(self.may_be_quiet(alarm, each) for each in alarm.subjects), alarm
            if alarm.shelved_until is not None:
                ends_at, quiet = alarm.shelved_until - self.works.clock.offset_s(), self.shelvings[alarm.id]
                assert quiet.earliest <= ends_at <= quiet.latest, alarm
        if camera.fault:
            noticed_s = (FROZEN_S if camera.fault == "frozen" else SILENT_S) + SLACK_S
            if steady_s > noticed_s:
                assert status.verdict == "unknown", f"{name} is {camera.fault}, and yet {status}"
            if steady_s > noticed_s + BLIND_S:
                self.check_told(standing.get("camera"), name)
        elif steady_s > AFTER_S + SLACK_S + 10:  # a blind point may look only every 10 s
            assert (status.quality, status.value) == ("good", pytest.approx(camera.spot_c, abs=1))
            assert set(standing) == ({"inspection"} if camera.spot_c != COOL else set())
            if alarm := standing.get("inspection"):
                self.check_told(alarm, name)
                assert round(alarm.value) == camera.spot_c
                if camera.spot_c == HOT and not self.may_be_quiet(alarm, name):
                    assert alarm.priority == ("medium" if name == "b" else "critical")
        held = {each.permit_id for each in self.works.site.alarms.suppressed()}
        assert held >= {key for key, (_, quiet) in self.permits.items() if self.now() < quiet.earliest}
        assert held <= {key for key, (_, quiet) in self.permits.items() if self.now() <= quiet.latest + TICK_S}

    def may_be_quiet(self, alarm, name):
        quiets = [quiet for area, quiet in self.permits.values() if area == POINTS[name]["area"]]
        quiets += [self.shelvings[alarm.id]] if alarm.id in self.shelvings else []
        return any(self.now() <= quiet.latest + 2 * TICK_S for quiet in quiets)

    def check_told(self, alarm, name):
        assert alarm, f"{name} has no alarm"
        if not any(self.may_be_quiet(alarm, each) for each in alarm.standing):
            self.tally["lasting faults checked"] += 1
            assert (alarm.quiet, alarm.id in self.called) == (False, True), f"nobody was told of {alarm}"

    def check_history(self):
        closed = select(alarms).where(alarms.c.closed_at.is_not(None))
        with self.works.site.store.read() as connection:
            queries = {"result": select(results), "entry": select(journal), "alarm": closed}
            rows = {(name, row.id): row for name, query in queries.items() for row in connection.execute(query)}
        assert {key: rows.get(key) for key in self.history} == self.history
        self.history = rows

    def finish(self):
        """With the outages over, all that was shown is stored, and every step has reached the output."""
        self.mend_database()
        self.receiver.status = 200
        self.works.site.recorder.note()
        self.check_history()
        shown = {("result", each.id) for each in self.works.events if isinstance(each, Record)}
        assert shown <= self.history.keys()
        steps = [each for each in self.works.events if isinstance(each, AlarmEvent) and not each.alarm.held]
        owed = {(each.alarm.id, each.action, each.to_dict()["time"]) for each in steps}
        eventually(lambda: owed <= {(e["alarm"]["id"], e["action"], e["time"]) for e in self.receiver.events()}, 10)
        self.tally["steps delivered"] += len(owed)


def run_mishaps(folder, seed, ticks):
    with Receiver() as receiver:
        return Mishaps(folder, seed, receiver).run(ticks)


@pytest.mark.parametrize("seed", range(3))
def test_every_lasting_fault_is_told_no_unknown_clears_one_and_history_stands(tmp_path, seed):
    tally = run_mishaps(tmp_path, seed, 300)
    assert min(tally[each] for each in ("calls", "clearings", "lasting faults checked", "set_clock", "restart")) > 0
