"""The detector for thermal pictures: a small network on brightness alone, trained from nothing.

Networks that were pretrained on photographs have learnt to disregard how bright a thing is, which here is the point.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from roundsman.training.detector_head import Exit, layer
from roundsman.training.detectors import AnchorFree, BoxLesson, Window, usual_side_px
from roundsman.training.recipes import Recipe

LUMA = (0.299, 0.587, 0.114)
WIDTHS = (16, 32, 48, 64)  # at strides 2, 4, 8 and 16
NEARNESS = (5, 25)  # how sharply two of the inputs fall away below the picture's hottest place


class HeatDetector(AnchorFree):
    def __init__(self, recipe: Recipe, lesson: BoxLesson, samples: Sequence[Window]) -> None:
        super().__init__()
        self.stride, (first, fine, middle, coarse) = lesson.stride, WIDTHS
        self.register_buffer("luma", torch.tensor(LUMA) / 255)
        self.downs = nn.ModuleList(
            [
                nn.Sequential(layer(2 + len(NEARNESS), first, 3, stride=2), layer(first, fine, 3, stride=2)),
                nn.Sequential(layer(fine, middle, 3, stride=2), layer(middle, middle, 3)),
                nn.Sequential(layer(middle, coarse, 3, stride=2), layer(coarse, coarse, 3)),
            ]
        )
        self.context, self.dropout = nn.Conv2d(2 * coarse, coarse, 1), nn.Dropout2d(0.1)
        self.blocks = nn.ModuleList(layer(coarse, coarse, 3, dilation) for dilation in (2, 3))
        self.narrowings = nn.ModuleList([layer(coarse, middle), layer(middle, fine)])
        self.mixers = nn.ModuleList([layer(middle, middle, 3), layer(fine, fine, 3)])
        self.exit = Exit(fine, 1, lesson.classes, usual_side_px(lesson, samples))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(pixels.device.type, enabled=False):
            heat = (pixels.float() @ self.luma)[..., None]
            below_top, above_mean = heat - heat.amax((1, 2), keepdim=True), heat - heat.mean((1, 2), keepdim=True)
            planes = [4 * heat - 2, 4 * above_mean, *(3 * (rate * below_top).exp() for rate in NEARNESS)]
        x, maps = torch.cat(planes, 3).permute(0, 3, 1, 2), list[Any]()
        for down in self.downs:
            maps.append(x := down(x))
        x = x + self.context(torch.cat([x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True)], 1))
        for block in self.blocks:
            x = x + self.dropout(block(x))
        for finer, narrow, mix in zip(maps[-2::-1], self.narrowings, self.mixers, strict=True):
            x = finer + functional.interpolate(narrow(x), scale_factor=2.0)
            x = x + mix(x)
        outputs: tuple[Tensor, Tensor] = self.exit(x)
        return outputs
