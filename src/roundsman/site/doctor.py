"""What is installed, reachable and missing, on this machine and for one site."""

import importlib.metadata as installed
import platform
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from packaging.requirements import Requirement

from roundsman.backbones import BACKBONES
from roundsman.backbones.runtime import has_cuda
from roundsman.backbones.store import hub_has
from roundsman.errors import RoundsmanError
from roundsman.inspections.summary import counted
from roundsman.progress import step, thread_count, track
from roundsman.reports.fonts import can_write
from roundsman.reports.wording import describe
from roundsman.result import Verdict
from roundsman.site.plans import SitePlan, plan_site
from roundsman.site.settings import Storage
from roundsman.site.sitefile import read_text
from roundsman.site.store import Store
from roundsman.site.store.integrity import check_integrity
from roundsman.site.store.pictures import missing_evidence
from roundsman.site.store.retention import free_bytes
from roundsman.site.trial import try_points

EXTRAS = {
    "train": "teaching a detector, and teach --method",
    "plant": "MQTT, Modbus, OPC UA and notifications",
    "cluster": "Ray and PostgreSQL",
}


class Check(NamedTuple):
    state: Literal["ok", "absent", "broken"]  # what is absent is optional
    subject: str
    words: str


def check_machine() -> Iterator[Check]:
    cores = counted(thread_count(), "core")
    machine = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {cores}"
    yield Check("ok", "Roundsman", f"{installed.version('roundsman')} on {machine}")
    lacking = _lacking("")
    yield (
        Check("broken", "Libraries", f"{', '.join(lacking)}: install again")
        if lacking
        else Check("ok", "Libraries", "")
    )
    yield Check("ok", "Inspects on", "CUDA, where it finds a GPU" if has_cuda() else "the CPU")
    for extra in EXTRAS:
        advice = f'; pip install ".[{extra}]"' if (lacking := _lacking(extra)) else ""
        yield Check("absent" if lacking else "ok", f"Extra {extra}", f"for {EXTRAS[extra]}{advice}")
    for backbone in BACKBONES:
        subject = f"Backbone {backbone.name}"
        if not backbone.path.is_file():
            offline = "huggingface.co cannot be reached; see `roundsman backbones --help`"
            yield Check(
                "absent", subject, "it will be fetched when needed" if hub_has(backbone.repository) else offline
            )
            continue
        try:
            backbone.open()
            yield Check("ok", subject, str(backbone.path))
        except RoundsmanError as error:
            yield Check("broken", subject, str(error))
    chinese = can_write("检测")
    yield Check(
        "ok" if chinese else "absent", "Chinese font", "for names in drawings" + "; such as Noto CJK" * (not chinese)
    )


def check_site(folder: Path) -> Iterator[Check]:
    """It may be running meanwhile. Cameras are asked for a frame, and those with presets are moved."""
    try:
        plan = plan_site(folder, read_text(folder), starting=True)
    except RoundsmanError as error:
        yield from (Check("broken", "Site", line) for line in str(error).splitlines())
        return
    yield Check("ok", "Site", size_of(plan))
    yield from (Check("broken", f"Model of {name}", each.problem) for name, each in plan.points.items() if each.problem)
    try:
        yield from _check_store(folder, plan.settings.storage)
    except RoundsmanError as error:
        yield Check("broken", "Database", str(error))
    for name, result in track(try_points(plan), "Asking the cameras"):
        state: Literal["ok", "broken"] = "broken" if result.verdict is Verdict.UNKNOWN else "ok"
        yield Check(state, f"Point {name}", f"{result.verdict}: {describe(result)}")


def _check_store(folder: Path, storage: Storage) -> Iterator[Check]:
    with closing(Store(folder, storage)) as store:
        free = free_bytes(store)
        yield Check("ok" if free >= storage.min_free else "broken", "Disk", f"{free / 1e9:,.1f} GB free")
        with step("Checking the database"):
            check_integrity(store)
        yield Check("ok", "Database", store.name)
        if lost := missing_evidence(store):
            words = f"{store.pictures} lacks pictures of {counted(len(lost), 'alarm')}; the latest is {lost[-1]}"
            yield Check("broken", "Evidence", words)


def size_of(plan: SitePlan) -> str:
    return f"{counted(len(plan.settings.cameras), 'camera')}, {counted(len(plan.points), 'point')}"


def _lacking(extra: str) -> list[str]:
    """The requirements of the core, or of one extra, that are not met."""

    def is_met(wanted: Requirement) -> bool:
        try:
            return wanted.specifier.contains(installed.version(wanted.name), prereleases=True)
        except installed.PackageNotFoundError:
            return False

    every = map(Requirement, installed.requires("roundsman") or ())
    own = (each for each in every if (each.marker.evaluate({"extra": extra}) if each.marker else not extra))
    return [f"{each.name}{each.specifier}" for each in own if not is_met(each)]
