"""The detector's head: a small anchor-free network on frozen feature maps, and its loss."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from roundsman.geometry import Boxes
from roundsman.training.loop import Module

COARSE_STRIDE = 16
DILATIONS = (1, 2, 3)
FINE_WIDTHS = (48, 24)  # at strides 8 and 4
PRIOR = 0.01  # the share of cells that hold something, so that the first steps are not spent on learning that
CHOSEN_CELLS = 10  # that learn each box


def layer(inputs: int, outputs: int, kernel: int = 1, dilation: int = 1, stride: int = 1) -> Any:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Exit(Module):  # type: ignore[misc]
    """Gives, for each cell of a map, a logit for each class and the distances to a box's four sides, in pixels."""

    def __init__(self, width: int, kernel: int, classes: int, usual_side_px: float) -> None:
        super().__init__()
        self.classes, self.usual_side_px = classes, usual_side_px
        self.convolution = nn.Conv2d(width, classes + 4, kernel, padding=kernel // 2)
        nn.init.normal_(self.convolution.weight, std=0.003)
        nn.init.zeros_(self.convolution.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        out = self.convolution(x).float().permute(0, 2, 3, 1)
        logits = out[..., : self.classes] + math.log(PRIOR)
        return logits, out[..., self.classes :].clamp(-6, 4).exp() * (self.usual_side_px / 2)


class Head(Module):  # type: ignore[misc]
    """Takes maps N x h x w x C: one at stride 16, then any at 8 and 4. It answers for each cell of the finest."""

    def __init__(self, samples: Sequence[Tensor], classes: int, usual_side_px: float, width: int) -> None:
        super().__init__()
        self.scales = nn.ParameterList(nn.Parameter(1 / (s.std((0, 1, 2)) + 0.1 * s.std()), False) for s in samples)
        self.centres = nn.ParameterList(nn.Parameter(s.mean((0, 1, 2)), False) for s in samples)
        widths = [width, *FINE_WIDTHS[: len(samples) - 1]]
        self.entries = nn.ModuleList(layer(s.shape[3], w) for s, w in zip(samples, widths, strict=True))
        self.dropout = nn.Dropout2d(0.1)
        self.context = nn.Conv2d(width, width, 1)
        self.blocks = nn.ModuleList(layer(width, width, 3, dilation) for dilation in DILATIONS)
        self.narrowings = nn.ModuleList(layer(a, b) for a, b in pairwise(widths))
        self.mixers = nn.ModuleList(layer(w, w, 3) for w in widths[1:])
        self.exit = Exit(widths[-1], 3, classes, usual_side_px)

    def forward(self, *maps: Tensor) -> tuple[Tensor, Tensor]:
        coarse, *finer = (
            entry(((features - centre) * scale).permute(0, 3, 1, 2))
            for features, centre, scale, entry in zip(maps, self.centres, self.scales, self.entries, strict=True)
        )
        x = self.dropout(coarse + self.context(coarse.mean((2, 3), keepdim=True)))
        for block in self.blocks:
            x = x + self.dropout(block(x))
        for fine, narrow, mix in zip(finer, self.narrowings, self.mixers, strict=True):
            x = functional.interpolate(narrow(x), scale_factor=2.0) + fine
            x = x + mix(x)
        outputs: tuple[Tensor, Tensor] = self.exit(x)
        return outputs

    def score(self, *maps: Tensor) -> tuple[Tensor, Tensor]:
        logits, distances = self(*maps)
        return logits.sigmoid(), distances


def iou_and_slack(these: Tensor, those: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and the share of the box around both that neither covers."""
    shared = (
        (torch.minimum(these[..., 2:], those[..., 2:]) - torch.maximum(these[..., :2], those[..., :2]))
        .clamp(0)
        .prod(-1)
    )
    union = (these[..., 2:] - these[..., :2]).prod(-1) + (those[..., 2:] - those[..., :2]).prod(-1) - shared + 1e-6
    hull = (torch.maximum(these[..., 2:], those[..., 2:]) - torch.minimum(these[..., :2], those[..., :2])).prod(-1)
    return shared / union, 1 - union / (hull + 1e-6)


def cell_middles(logits: Tensor, stride: int) -> Tensor:
    """x and y of each cell of N x h x w x C, row by row."""
    cells = np.indices((int(logits.shape[1]), int(logits.shape[2])))[::-1].reshape(2, -1).T
    return logits.new_tensor((cells + 0.5) * stride)


def label_tensors(boxes: Sequence[Boxes], device: Any) -> tuple[Tensor, ...]:
    """A batch's boxes, their classes, and the picture that each is in."""
    truth, owners = Boxes.joined(boxes), np.repeat(np.arange(len(boxes)), list(map(len, boxes)))
    return tuple(torch.from_numpy(each).to(device) for each in (truth.xyxy, truth.classes, owners))


def head_loss(logits: Tensor, distances: Tensor, stride: int, boxes: Tensor, classes: Tensor, owners: Tensor) -> Tensor:
    """Each labelled box, in the picture that `owners` names, is learnt by the cells that already predict it best.

    Their class target is the IoU that they reach, so a score says both "there" and "well placed".
    """
    count, rows, columns, _ = logits.shape
    points = cell_middles(logits, stride)
    logits, distances = logits.reshape(count, rows * columns, -1), distances.reshape(count, -1, 4)
    predicted = torch.cat([points - distances[..., :2], points + distances[..., 2:]], -1)
    with torch.no_grad():
        centres, halves = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2, (boxes[:, None, 2:] - boxes[:, None, :2]) / 2
        offsets = (points - centres).abs() / halves.clamp(min=0.6 * stride)  # a thin box still gets its nearest cells
        box, cell = (offsets.amax(-1) < 1).nonzero(as_tuple=True)
        ious = iou_and_slack(predicted[owners[box], cell], boxes[box])[0]
        merits = torch.zeros(len(boxes), rows * columns, device=logits.device)
        middling = (-offsets[box, cell].square().sum(-1)).exp()
        merits[box, cell] = logits[owners[box], cell, classes[box]].sigmoid().sqrt() * (ious + 0.01) ** 4 * middling
        merit, cell = merits.topk(min(CHOSEN_CELLS, rows * columns))
        box = torch.arange(len(boxes), device=logits.device)[:, None].expand_as(cell)
        ious = iou_and_slack(predicted[owners[box], cell], boxes[box])[0] * (merit > 0)
        quality = (merit / (merit[:, :1] + 1e-30)).sqrt() * ious.amax(1, keepdim=True)
        # A cell that two boxes want goes to the one that it fits better.
        slots = owners[box] * rows * columns + cell
        best = logits.new_zeros(count * rows * columns).scatter_reduce(0, slots.flatten(), ious.flatten(), "amax")
        keep = (merit > 0) & (ious >= best[slots])
        box, cell, quality = box[keep], cell[keep], quality[keep]
        targets = torch.zeros_like(logits)
        targets[owners[box], cell, classes[box]] = quality
    ious, slack = iou_and_slack(predicted[owners[box], cell], boxes[box])
    naming = functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
    return (naming + 5 * ((1 - ious + slack) * quality).sum()) / quality.sum().clamp(min=1)
