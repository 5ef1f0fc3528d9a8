"""timm's networks with their published weights, and the layers that every method uses."""

import difflib
import logging
from typing import Any

import timm
import torch
from torch import Tensor

from roundsman.backbones.store import backbone_folder, fetch_weights
from roundsman.errors import RoundsmanError
from roundsman.training.loop import Module

logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of every classifier weight that a cut network leaves over


def pretrained(name: str, size: tuple[int, int], **options: Any) -> Any:
    """The network for pictures of `size`. Its weights come from the backbones' folder if they are there."""
    name = name.removeprefix("timm/")
    settings = timm.get_pretrained_cfg(name, allow_unregistered=True) if _is_published(name) else None
    if settings is None or not settings.hf_hub_id:
        near = difflib.get_close_matches(name, {each.partition(".")[0] for each in timm.list_pretrained()})
        raise RoundsmanError(f"timm has no pretrained backbone '{name}'" + (f"; try {', '.join(near)}" if near else ""))
    local = backbone_folder() / f"{settings.hf_hub_id.rpartition('/')[2]}.safetensors"
    advice = f"fetch its model.safetensors on a connected machine, and copy it to {local}"
    weights = local if local.is_file() else fetch_weights(settings.hf_hub_id, advice)
    if settings.fixed_input_size:
        options["img_size"] = size[::-1]
    try:
        overlay = {"file": str(weights), "custom_load": False}
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:  # each of timm's families fails in its own way
        cause = str(error).partition("\n")[0][:200]
        raise RoundsmanError(f"{name} cannot be built for {size[0]} x {size[1]} from {weights}: {cause}") from error


def _is_published(name: str) -> bool:
    return any(name in (each, each.partition(".")[0]) for each in timm.list_pretrained())


class Scaling(Module):  # type: ignore[misc]
    """From uint8 N x H x W x 3 to the planes that a backbone was trained on; with no backbone, to about -2 to 2."""

    def __init__(self, backbone: Any = None) -> None:
        super().__init__()
        settings = getattr(backbone, "pretrained_cfg", {"mean": (0.5,) * 3, "std": (0.25,) * 3})
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(settings[name]).reshape(3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std


def feature_planes(backbone: Any, planes: Tensor) -> list[Tensor]:
    """A `features_only` backbone's maps, each N x C x h x w whichever way its family lays them out."""
    channels_last = str(getattr(getattr(backbone, "output_fmt", None), "value", "")) == "NHWC"
    return [each.permute(0, 3, 1, 2) if channels_last else each for each in backbone(planes)]
