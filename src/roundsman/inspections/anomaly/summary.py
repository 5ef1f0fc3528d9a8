"""What teaching tells the user."""

from collections.abc import Iterator

from roundsman.datasets.examples import Examples
from roundsman.datasets.takes import hardly_differ
from roundsman.inspections.anomaly.framing import PATCH, Framing, Placement
from roundsman.inspections.anomaly.model import AnomalyModel
from roundsman.inspections.anomaly.trial_flaws import CONTRAST
from roundsman.inspections.anomaly.trials import Trials
from roundsman.metrics.thresholds import Numbers

POOR_SHARE = 0.7  # of the trial flaws
ENOUGH_PICTURES = 30

PLACEMENTS = {
    Placement.FIXTURE: "The parts sit in a fixture. Each is aligned first, and one that is out of place fails.",
    Placement.LOOSE: "The parts lie anywhere. Each is found and turned upright first.",
    Placement.VARIED: "The parts differ in form or pose, so each spot is compared with good spots anywhere.",
    Placement.SURFACE: "The pictures are of a surface or a strip, and may have any shape and size at this scale.",
}


def summarise(model: AnomalyModel, good: Numbers, bad: Numbers, trials: Trials) -> Iterator[str]:
    """`good` and `bad` are scores of pictures that were left out, pictures x zones."""
    kinds = ", ".join(dict.fromkeys(model.known.names))
    yield f"Taught from {len(good)} good pictures" + (f" and {len(bad)} bad ({kinds})." if len(bad) else ".")
    yield from _framing_lines(model.framing)
    rejected = int((good.max(axis=1) > model.threshold).sum())
    yield (
        f"A part fails above a score of {model.threshold:.2f}. Expect about {100 * model.expected_false_rejects:.1f} "
        f"false rejects in 100; of the {len(good)} good pictures, each left out, {rejected} failed."
    )
    if len(bad):
        yield f"Of {len(bad)} bad pictures, each left out, {int((bad.max(axis=1) > model.threshold).sum())} failed."
    caught, by_sort = sum(trials.caught.values()), ", ".join(f"{sort} {n}" for sort, n in trials.caught.items())
    yield (
        f"Trial flaws: it caught {caught} of {trials.total} ({caught / trials.total:.0%}) that were painted onto good "
        f"pictures: {by_sort}, of {trials.each} each."
    )
    if spot_px := trials.smallest_spot_px:
        yield f"Smallest flaw: a spot {spot_px} px across, {CONTRAST} grey levels off, failed every trial."
    else:
        yield "Smallest flaw: trial spots did not all fail. These good parts differ so much that only gross flaws will."


def _framing_lines(framing: Framing) -> Iterator[str]:
    yield PLACEMENTS[framing.placement]
    if framing.placement is Placement.LOOSE and framing.most_turn_deg < 180:
        yield f"The good parts hardly turn, so one that is turned by over {framing.most_turn_deg:.0f}° fails."
    if framing.placement is Placement.VARIED and framing.layout.zones:
        yield "Zones stay where they are in the picture, and do not follow these parts."
    width, height = framing.size
    if window := framing.window:
        part = f"{window.width * PATCH} x {window.height * PATCH}"
        yield f"Works at {width} x {height}, and looks closest at the part: {part}."
    else:
        yield f"Works at {width} x {height}."


def warnings_of(framing: Framing, trials: Trials, count: int) -> Iterator[str]:
    """Nothing, if the model caught most of the trial flaws."""
    if (caught := sum(trials.caught.values())) >= POOR_SHARE * trials.total:
        return
    yield (
        f"This model will let bad parts through: it missed {trials.total - caught} of {trials.total} trial flaws, "
        "as good parts differ by as much."
    )
    if count < ENOUGH_PICTURES:
        yield f"Teach it from more good pictures: {ENOUGH_PICTURES} or more."
    if framing.placement is Placement.VARIED:
        yield "Hold the parts in a fixture, or bring the camera closer, under an even light."
    yield "Draw zones around what matters, ignore what always varies, or add pictures of real flaws."


def sameness(goods: Examples, given: int) -> Iterator[str]:
    if len(goods) < given:
        yield f"{given - len(goods)} more good pictures are near twins of these, and were not needed."
    if hardly_differ(goods.items):
        yield "The good pictures hardly differ. If they are of one part, that rate holds for it alone; add other parts."
