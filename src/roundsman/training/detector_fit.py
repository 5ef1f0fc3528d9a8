"""Fitting the detector's head to cached feature maps, and handing it back as ONNX."""

import copy
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from roundsman.geometry import Boxes
from roundsman.progress import thread_count, track
from roundsman.training.detector_head import COARSE_STRIDE, Head, Module, head_loss

BATCH = 16
LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.1
CHECKS = 12  # on the validation pictures, evenly through the run
PATIENCE = 5  # checks with no gain
NOISE = 0.02  # a later check within this of the best counts as no worse: a few pictures cannot tell them apart
SPLICE_CHANCE, SPLICED_SHARE = 0.6, 0.85  # the run ends on whole windows, as the camera gives them
LEAST_VISIBLE = 0.3
PERFECT = 0.995
AVERAGED_SHARE = 0.05  # of the run, that the averaged weights span

Outputs = tuple[NDArray[np.float32], NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows of one size: their maps, each windows x h x w x C, and their labelled boxes."""

    maps: Sequence[NDArray[np.float16]]
    boxes: Sequence[Boxes]


class _Exported(Module):  # type: ignore[misc]
    def __init__(self, head: Any) -> None:
        super().__init__()
        self.head = head

    def forward(self, *maps: Any) -> Any:
        logits, distances = self.head(*maps)
        return logits.sigmoid(), distances


def fit_head(
    taught: Windows,
    left_out: Windows,
    merit: Callable[[list[Outputs]], float],
    *,
    classes: int,
    width: int,
    steps: int,
    seed: int,
    description: str,
) -> bytes:
    """`merit` scores the outputs for the windows left out, from 0 to 1. Stops early once that no longer rises."""
    torch.set_num_threads(thread_count())
    torch.manual_seed(seed)
    rng, device = np.random.default_rng(seed), "cuda" if torch.cuda.is_available() else "cpu"
    half = torch.cuda.is_bf16_supported() if device == "cuda" else torch.cpu._is_avx512_bf16_supported()

    def batch(windows: Windows, which: Any) -> list[Any]:
        return [torch.from_numpy(each[which]).to(device).float() for each in windows.maps]

    samples = batch(taught, rng.permutation(len(taught.boxes))[:64])
    usual_side_px = float(np.median(np.sqrt(Boxes.joined(taught.boxes).sizes.prod(axis=1))))
    head = Head(samples, classes, usual_side_px, width).to(device, memory_format=torch.channels_last)
    stride = COARSE_STRIDE >> (len(samples) - 1)
    average = AveragedModel(head, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / (AVERAGED_SHARE * steps)), use_buffers=True)
    optimiser = torch.optim.AdamW(
        [p for p in head.parameters() if p.requires_grad], weight_decay=WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.1)
    order = np.concatenate([rng.permutation(len(taught.boxes)) for _ in range(steps * BATCH // len(taught.boxes) + 1)])

    best, kept, stale = -1.0, head, 0
    for step in track(range(steps), description, steps):
        which = order[step * BATCH : (step + 1) * BATCH]
        maps, boxes = [each[which] for each in taught.maps], [taught.boxes[number] for number in which]
        for number in range(BATCH if step < SPLICED_SHARE * steps else 0):
            if rng.random() < SPLICE_CHANCE:
                boxes[number] = _splice(rng, [each[number] for each in maps], boxes[number], taught)
        truth, owners = Boxes.joined(boxes), np.repeat(np.arange(BATCH), list(map(len, boxes)))
        with torch.autocast(device, torch.bfloat16, enabled=half):
            logits, distances = head(*batch(Windows(maps, boxes), slice(None)))
        labels = (torch.from_numpy(each).to(device) for each in (truth.xyxy, truth.classes, owners))
        optimiser.zero_grad()
        head_loss(logits, distances, stride, *labels).backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 10)
        optimiser.step()
        schedule.step()
        average.update_parameters(head)
        if (steps - 1 - step) % (steps // CHECKS) == 0 and step >= steps // 4:
            candidate = _Exported(copy.deepcopy(average.module)).eval()
            with torch.no_grad():
                outputs = [candidate(*batch(left_out, slice(n, n + 1))) for n in range(len(left_out.boxes))]
            score = merit([(scores.cpu().numpy(), sides.cpu().numpy()) for scores, sides in outputs])
            kept, stale = (candidate, 0) if score >= best - NOISE else (kept, stale + 1)
            best = max(best, score)
            if stale >= PATIENCE or score >= PERFECT:
                break
    return _to_onnx(kept.cpu(), [each[:1].cpu() for each in samples])


def _splice(rng: np.random.Generator, maps: list[NDArray[np.float16]], boxes: Boxes, others: Windows) -> Boxes:
    """Overwrite one end of a window's maps with a strip from anywhere in another's, and return its new boxes.

    The cache holds only so many windows; this makes each step's new, at no cost in the backbone.
    """
    axis, other = int(rng.integers(2)), int(rng.integers(len(others.boxes)))
    cells = maps[0].shape[axis]
    length = int(rng.integers(max(1, cells // 4), cells * 3 // 4 + 1))
    source, target = int(rng.integers(cells - length + 1)), int(rng.choice([0, cells - length]))
    for ours, theirs in zip(maps, others.maps, strict=True):
        k = ours.shape[axis] // cells
        strip = theirs[other].swapaxes(0, axis)[source * k : (source + length) * k]
        ours.swapaxes(0, axis)[target * k : (target + length) * k] = strip

    along = np.eye(2)[1 - axis] * COARSE_STRIDE
    whole = np.multiply(maps[0].shape[1::-1], COARSE_STRIDE)

    def part(these: Boxes, start: int, count: int, put_at: int) -> Boxes:
        inside, visible = these.moved(shift=-start * along).clipped(*(whole - (cells - count) * along))
        return inside[visible >= LEAST_VISIBLE].moved(shift=put_at * along)

    kept = 0 if target else length
    return Boxes.joined([part(boxes, kept, cells - length, kept), part(others.boxes[other], source, length, target)])


def _to_onnx(network: Any, samples: list[Any]) -> bytes:
    names, buffer = [f"map{number}" for number in range(len(samples))], io.BytesIO()
    axes = {name: {1: f"{name}_rows", 2: f"{name}_columns"} for name in names}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but needs no further package
        torch.onnx.export(network, tuple(samples), buffer, input_names=names, dynamic_axes=axes, dynamo=False)
    return buffer.getvalue()
