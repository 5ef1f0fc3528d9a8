"""Counts of the work done since the site started."""

from prometheus_client import CollectorRegistry, Counter, Histogram

from roundsman.site.rounds import Round

LAG_BUCKETS_S = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60)


class Meters:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.rounds = 0  # it moves only while cameras are being watched, so it serves as a heartbeat
        self._rounds = Counter("roundsman_rounds", "Frames asked of cameras, and checks of them.", registry=registry)
        self._late = Counter("roundsman_late_rounds", "Rounds that ended after the next was due.", registry=registry)
        self._missed = Counter("roundsman_missed_rounds", "Rounds passed over for lack of time.", registry=registry)
        self._results = Counter("roundsman_results", "Results.", ["verdict"], registry=registry)
        self._lag = Histogram(
            "roundsman_round_seconds",
            "From when a round was due to its result.",
            buckets=LAG_BUCKETS_S,
            registry=registry,
        )

    def count(self, round_: Round) -> None:
        self.rounds += 1
        self._rounds.inc()
        if round_.missed:
            self._late.inc()
            self._missed.inc(round_.missed)
        if round_.lag_s and not any(report.fault for report in round_.reports):
            self._lag.observe(round_.lag_s)
        for report in round_.reports:
            if report.record:
                self._results.labels(report.record.result.verdict).inc()
