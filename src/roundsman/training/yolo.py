"""YOLOv2, on Darknet-19 or on a pretrained backbone. See `detectors` for what a detector must offer."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from roundsman.errors import RoundsmanError
from roundsman.geometry import Boxes
from roundsman.training.anchors import size_overlaps
from roundsman.training.detector_head import PRIOR, iou_and_slack, label_tensors
from roundsman.training.detectors import BoxLesson, Window
from roundsman.training.loop import Module
from roundsman.training.pretrained import Scaling, feature_planes, pretrained
from roundsman.training.recipes import Recipe

STRIDE = 32
# Each stage's widths. Its layers are 3x3 and 1x1 by turns, and pooling comes between stages.
DARKNET_19 = ((32,), (64,), (128, 64, 128), (256, 128, 256), (512, 256, 512, 256, 512), (1024, 512, 1024, 512, 1024))
PASSED_WIDTH = 64
PRETRAINED_WIDTH = 512  # of the layer after the pass-through, on a backbone that is not Darknet
IGNORED_IOU = 0.6  # a candidate this near to a labelled box is not told that nothing is there
OBJECT_WEIGHT = 5.0


def _layer(inputs: int, outputs: int, kernel: int) -> Any:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1, inplace=True))


class Darknet19(Module):  # type: ignore[misc]
    """Its 18 convolutions before the classifier, and the two that YOLOv2 adds. Gives the maps at strides 16 and 32."""

    def __init__(self) -> None:
        super().__init__()
        self.stages, width = nn.ModuleList(), 3
        for number, widths in enumerate(DARKNET_19):
            layers = [nn.MaxPool2d(2)] if number else []
            for place, wanted in enumerate(widths):
                layers.append(_layer(width, wanted, 1 if place % 2 else 3))
                width = wanted
            self.stages.append(nn.Sequential(*layers))
        self.stages[-1].extend([_layer(width, width, 3), _layer(width, width, 3)])

    def forward(self, planes: Tensor) -> list[Tensor]:
        for stage in self.stages[:-1]:
            planes = stage(planes)
        return [planes, self.stages[-1](planes)]


class Yolo(Module):  # type: ignore[misc]
    """Gives N x h x w x anchors x (x, y, width, height, object, each class)."""

    sides = (224, 320, 416)

    def __init__(self, recipe: Recipe, lesson: BoxLesson, samples: Sequence[Window]) -> None:
        super().__init__()
        if recipe.backbone:
            self.backbone = pretrained(recipe.backbone, lesson.size, features_only=True)
            stages = self.backbone.feature_info
            if stages.reduction()[-2:] != [16, STRIDE] or self.backbone.pretrained_cfg.get("fixed_input_size"):
                raise RoundsmanError(f"yolov2 needs strides 16 and 32 at any size, which {recipe.backbone} lacks")
            (fine, coarse), width = stages.channels()[-2:], PRETRAINED_WIDTH
        else:
            self.backbone, fine, coarse = Darknet19(), DARKNET_19[-2][-1], DARKNET_19[-1][-1]
            width = coarse
        self.scaling, self.anchors = Scaling(self.backbone), np.asarray(lesson.anchors)
        self.passing = _layer(fine, PASSED_WIDTH, 1)
        self.mixer = _layer(coarse + 4 * PASSED_WIDTH, width, 3)
        self.exit = nn.Conv2d(width, len(self.anchors) * (5 + lesson.classes), 1)
        nn.init.normal_(self.exit.weight, std=0.003)
        with torch.no_grad():
            self.exit.bias.zero_()[4 :: 5 + lesson.classes] = math.log(PRIOR / len(self.anchors))

    def forward(self, pixels: Tensor) -> Tensor:
        *_, fine, coarse = feature_planes(self.backbone, self.scaling(pixels))
        passed = functional.pixel_unshuffle(self.passing(fine), 2)
        out = self.exit(self.mixer(torch.cat([passed, coarse], 1))).float().permute(0, 2, 3, 1)
        return out.reshape(-1, *out.shape[1:3], len(self.anchors), out.shape[3] // len(self.anchors))

    def _boxes(self, out: Tensor) -> Tensor:
        rows, columns = int(out.shape[1]), int(out.shape[2])
        cells = out.new_tensor(np.indices((rows, columns))[::-1].transpose(1, 2, 0)[:, :, None].copy())
        centres = (cells + out[..., :2].sigmoid()) * STRIDE
        halves = out.new_tensor(self.anchors * (columns, rows) * STRIDE / 2) * out[..., 2:4].clamp(-4, 4).exp()
        return torch.cat([centres - halves, centres + halves], -1)

    def decode(self, out: Tensor) -> tuple[Tensor, Tensor]:
        return (out[..., 4:5].sigmoid() * out[..., 5:].softmax(-1)).flatten(1, 3), self._boxes(out).flatten(1, 3)

    def score(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.decode(self(pixels))

    def loss(self, out: Tensor, boxes: Sequence[Boxes]) -> Tensor:
        """Each labelled box is learnt by the anchor of nearest shape, in the cell that holds its middle."""
        truth, classes, owners = label_tensors(boxes, out.device)
        grid, every = np.array(out.shape[2:0:-1]), Boxes.joined(boxes)
        sizes, centres = (every.sizes / (grid * STRIDE)).astype(np.float32), every.centres / STRIDE
        anchor, cell = size_overlaps(sizes, self.anchors).argmax(axis=1), np.minimum(centres.astype(int), grid - 1)
        slots = (owners, *(torch.as_tensor(each, device=out.device) for each in (cell[:, 1], cell[:, 0], anchor)))
        with torch.no_grad():
            ious = iou_and_slack(self._boxes(out)[owners], truth[:, None, None, None])[0]
            near = torch.zeros_like(out[..., 4]).index_add_(0, owners, (ious > IGNORED_IOU).float())
            weights, there = (near == 0).float(), torch.zeros_like(near)
            weights[slots], there[slots] = OBJECT_WEIGHT, 1.0
        chosen = out[slots]
        wanted = out.new_tensor(np.hstack([centres - cell, np.log(sizes / self.anchors[anchor])]))
        errors = (torch.cat([chosen[:, :2].sigmoid(), chosen[:, 2:4]], 1) - wanted).square().sum(1)
        placing = (out.new_tensor(2 - sizes.prod(axis=1)) * errors).sum()  # a small box must be placed more exactly
        finding = functional.binary_cross_entropy_with_logits(out[..., 4], there, weights, reduction="sum")
        naming = functional.cross_entropy(chosen[:, 5:], classes, reduction="sum")
        return (OBJECT_WEIGHT * placing + finding + naming) / len(out)
