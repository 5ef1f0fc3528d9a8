"""What the console calls the site's states and kinds. Each is passed to `t`."""

from roundsman.records import Alarm, Cause, Quality, State
from roundsman.result import Finding, Result, Verdict
from roundsman.site.users import Role
from roundsman.web.console.parts import Tone
from roundsman.web.console.words import message, number

ROLES = {Role.VIEWER: message("Viewer"), Role.OPERATOR: message("Operator"), Role.ADMIN: message("Admin")}
VERDICTS = {Verdict.PASS: message("Pass"), Verdict.FAIL: message("Fail"), Verdict.UNKNOWN: message("Unknown")}
VERDICT_TONES: dict[Verdict, Tone] = {Verdict.PASS: "plain", Verdict.FAIL: "fail", Verdict.UNKNOWN: "unknown"}
PRIORITIES = {
    "low": message("Low"),
    "medium": message("Medium"),
    "high": message("High"),
    "critical": message("Critical"),
}
KINDS = {
    "gauge": message("Gauge"),
    "leak": message("Leak"),
    "thermal": message("Thermal"),
    "anomaly": message("Anomaly"),
    "classify": message("Classify"),
    "detect": message("Detect"),
}
STATES = {
    State.UNACKNOWLEDGED: message("Unacknowledged"),
    State.ACKNOWLEDGED: message("Acknowledged"),
    State.RETURNED: message("Cleared, not yet seen"),
    State.SHELVED: message("Shelved"),
    State.SUPPRESSED: message("Suppressed"),
    State.TRIAL: message("On trial"),
    State.NORMAL: message("Closed"),
}
CAUSES = {
    Cause.INSPECTION: message("Inspection"),
    Cause.CAMERA: message("Camera"),
    Cause.DRIFT: message("Drift"),
    Cause.OUTPUT: message("Output"),
    Cause.SYSTEM: message("System"),
}
QUALITIES = {
    Quality.GOOD: message("Normal"),
    Quality.UNKNOWN: message("Unknown"),
    Quality.OFFLINE: message("No picture"),
    Quality.STALE: message("Stale"),
    Quality.WAITING: message("Waiting"),
    Quality.OFF: message("Switched off"),
}
JUDGEMENTS = {"confirmed": message("Confirmed as real"), "rejected": message("Rejected as false")}


ACTIONS = {
    "raised": message("Raised"),
    "worsened": message("Got worse"),
    "joined": message("Another point joined"),
    "left": message("A point recovered"),
    "cleared": message("Cleared"),
    "acknowledged": message("Acknowledged"),
    "shelved": message("Shelved"),
    "unshelved": message("Shelving ended"),
    **JUDGEMENTS,
}
STATE_ICONS = {
    State.UNACKNOWLEDGED: "notifications_active",
    State.ACKNOWLEDGED: "how_to_reg",
    State.RETURNED: "undo",
    State.SHELVED: "snooze",
    State.SUPPRESSED: "notifications_paused",
    State.TRIAL: "science",
    State.NORMAL: "check",
}


PART_KINDS = ("classify", "anomaly", "detect")


def share(count: int, whole: int) -> str:
    """Rounded down, so that only a perfect yield is 100%."""
    return f"{1000 * count // whole / 10:g}%" if whole else "—"


def reading_of(item: Result | Finding | Alarm) -> float | None:
    """A leak's area in pixels is for trends; a person wants to read "wet"."""
    return None if item.unit == "px" else item.value


def attention(alarm: Alarm) -> tuple[object, ...]:
    """A sort key. Of those that nobody has seen, the ones that still stand come first."""
    return alarm.quiet, alarm.acknowledged_at is not None, not alarm.active, alarm.urgency


def amount(value: float | None, unit: str | None) -> str:
    return "" if value is None else f"{number(value)} {unit or ''}".strip()


def place_of(alarm: Alarm) -> str:
    """Where to go."""
    return alarm.location if alarm.location and alarm.cause.is_of_points else ", ".join(alarm.subjects[:3])


def of_kind(kind: str) -> str:
    """A point whose model has never been loaded has no known kind."""
    return KINDS.get(kind, VERDICTS[Verdict.UNKNOWN])
