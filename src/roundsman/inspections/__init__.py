"""The kinds of inspection, and the two ways to get a model: teach one, or load one."""

import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from roundsman.errors import RoundsmanError
from roundsman.geometry import Layout
from roundsman.inspections.methods import check_method, method_names
from roundsman.inspections.model import Model
from roundsman.inspections.modelfile import DEFAULT_METHOD, read_model_file
from roundsman.training.recipes import RECIPES, require_extra

# A kind is a package with this class in `model.py` and a function `teach` in `teach.py`. They are imported on use:
# inspecting should not wait for scikit-learn. A kind with recipes teaches them in `methods.py`, and has their model,
# named with "Trained" in front, in `trained.py`.
KINDS = {
    "classify": "Classifier",
    "anomaly": "AnomalyModel",
    "gauge": "GaugeModel",
    "leak": "LeakModel",
    "detect": "Detector",
}
_AS_TYPED = {"marks": "mark", "scale_range": "range"}  # the keywords whose option has another name


def teach(
    kind: str,
    data: str | os.PathLike[str],
    *,
    zones: Mapping[str, Sequence[float]] | None = None,
    ignore: Iterable[Sequence[float]] | None = None,
    seed: int = 0,
    method: str = DEFAULT_METHOD,
    **options: Any,
) -> Model:
    """Teach a model from the pictures at `data`. Zones and ignored areas are in fractions of the picture."""
    if kind == "thermal":
        raise RoundsmanError(
            "thermal has nothing to teach: run `roundsman thermal`, or teach detect to find components"
        )
    if kind not in KINDS:
        raise RoundsmanError(f"there is no kind '{kind}'; choose {', '.join(KINDS)}")
    layout = Layout.from_numbers(zones, ignore)
    if not Path(data).exists():
        raise RoundsmanError(f"{data}: no such file or folder")
    check_method(kind, method)
    if method != DEFAULT_METHOD:
        changes = (options.pop(name, None) for name in ("epochs", "backbone", "resolution"))
        options["recipe"] = RECIPES[kind][method].adjusted(*changes)
        require_extra(f"the method {method}", "torch", "timm")
    teacher = resolve_name(f"{__name__}.{kind}.{'teach' if method == DEFAULT_METHOD else 'methods'}:teach")
    if foreign := sorted(options.keys() - inspect.signature(teacher).parameters.keys()):
        which = f" by the {method} method" if kind in RECIPES else ""
        raise RoundsmanError(f"--{_AS_TYPED.get(foreign[0], foreign[0])} does not apply to {kind}{which}")
    model: Model = teacher(Path(data), layout=layout, seed=seed, **options)
    if checkpoint := options.get("checkpoint"):
        Path(checkpoint).unlink(missing_ok=True)
    return model


def load(path: str | os.PathLike[str]) -> Model:
    """Open a `.rmodel` file, and check that it still gives the answer that it gave when saved."""
    stored = read_model_file(Path(path))
    if stored.kind not in KINDS:
        raise RoundsmanError(f"{path}: is a '{stored.kind}' model, which needs a newer Roundsman")
    if (method := stored.teaching.method) not in method_names(stored.kind):
        raise RoundsmanError(f"{path}: was taught by the method '{method}', which needs a newer Roundsman")
    home = "model:" if method == DEFAULT_METHOD else "trained:Trained"
    model_class: type[Model] = resolve_name(f"{__name__}.{stored.kind}.{home}{KINDS[stored.kind]}")
    try:
        model = model_class.restore(stored)
        sound = model.agrees_with(stored.check)
    except Exception as error:  # the contents can be wrong in any way, and ONNX Runtime's errors share no base
        raise RoundsmanError(f"{path}: the model file is damaged: its contents do not fit together") from error
    if not sound:
        raise RoundsmanError(f"{path}: the model no longer gives its stored answer on this machine; teach it again")
    return model
