"""Trains the network that finds dials and their parts, on renders alone.

    python -m roundsman.training.dial_network src/roundsman/inspections/gauge/dials.onnx

It needs PyTorch and timm. The encoder starts from timm's MobileNetV3 ImageNet weights (Apache-2.0).
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm  # type: ignore[import-not-found, unused-ignore]
import torch
from torch import Tensor, nn
from torch.nn import functional

from roundsman.scenes.dial_face import bundled_fonts
from roundsman.training.dial_samples import PARTS, Sample, dial_targets, part_targets, render_sample, vary

ENCODER = "mobilenetv3_large_100.ra_in1k"
CLOSE_UPS, SCENES = 7, 4  # in each batch
LEARNING_RATE = 3e-3
ENCODER_RATE_SHARE = 0.25  # The encoder keeps much of what real photographs taught it.
RENDERS_KEPT = 3000


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 * dilation, dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _up(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")


class DialNetwork(nn.Module):  # type: ignore[misc]
    """RGB from 0 to 1, with sides that are multiples of 32, to the maps of `dial_samples`."""

    def __init__(self) -> None:
        super().__init__()
        encoder = timm.create_model(ENCODER, pretrained=True)
        self.stem = nn.Sequential(encoder.conv_stem, encoder.bn1, encoder.blocks[0], encoder.blocks[1])
        self.stem.requires_grad_(False)
        self.stride8, self.stride16 = encoder.blocks[2], encoder.blocks[3]
        self.down = _conv(80, 96, stride=2)
        self.context = nn.Sequential(_conv(96, 96), _conv(96, 96, dilation=2))
        self.merge16 = nn.Sequential(_conv(176, 80, 1), _conv(80, 80))
        self.merge8 = nn.Sequential(_conv(120, 64, 1), _conv(64, 48))
        self.narrow = _conv(48, 24, 1)
        self.merge4 = nn.Sequential(_conv(48, 32), _conv(32, 32))
        self.heat = nn.Conv2d(32, 4 * len(PARTS), 1)
        self.sizes = nn.Conv2d(32, 2, 1)
        self.dials = nn.Sequential(_conv(48, 32), nn.Conv2d(32, 6, 1))
        with torch.no_grad():  # Start from "nothing here", which is true of nearly every cell.
            self.get_parameter("heat.bias").fill_(-4.5)
            self.get_parameter("dials.1.bias")[0] = -4.0

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.stem((picture - 0.45) / 0.225)
        middle = self.stride8(fine)
        coarse = self.stride16(middle)
        whole = self.down(coarse)
        coarse = self.merge16(torch.cat([coarse, _up(whole + self.context(whole))], 1))
        middle = self.merge8(torch.cat([middle, _up(coarse)], 1))
        fine = self.merge4(torch.cat([fine, _up(self.narrow(middle))], 1))
        parts = torch.cat([functional.pixel_shuffle(self.heat(fine), 2), _up(self.sizes(fine))], 1)
        return self.dials(middle), parts


def _heat_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Quality focal loss for each channel, over the heat that it should hold."""
    cost = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    cost = cost * (logits.detach().sigmoid() - target).abs()
    return cost.sum((0, 2, 3)) / (target.sum((0, 2, 3)) + 10)


def _fit_loss(guess: Tensor, target: Tensor, heat: Tensor) -> Tensor:
    weight = heat * (heat > 0.2)
    return ((guess - target).abs() * weight).sum() / (weight.sum() + 1)


def _losses(network: DialNetwork, batch: Sequence[Sample]) -> Tensor:
    pictures = torch.from_numpy(np.stack([picture for picture, _ in batch])).permute(0, 3, 1, 2) / 255
    with torch.autocast("cpu", torch.bfloat16):
        dials, parts = network(pictures)
    dials = dials.float()
    target = torch.from_numpy(np.stack([dial_targets(truths) for _, truths in batch]))
    losses = [2 * _heat_loss(dials[:, :2], target[:, :2]), 2 * _fit_loss(dials[:, 2:], target[:, 2:], target[:, :1])]
    # Parts are taught on the close-ups, and their absence on the scenes that hold no dial.
    taught = [index for index, (_, truths) in enumerate(batch) if index < CLOSE_UPS or not truths]
    parts, count = parts[taught].float().contiguous(), len(PARTS)
    target = torch.from_numpy(np.stack([part_targets(batch[index][1]) for index in taught]))
    losses.append(_heat_loss(parts[:, :count], target[:, :count]))
    losses.append(_fit_loss(parts[:, count:], target[:, count:], target[:, PARTS.index("numeral"), None]))
    return torch.hstack(losses)


def export(network: DialNetwork, path: Path) -> None:
    network.eval()
    sides = {2: "height", 3: "width"}
    torch.onnx.export(
        network,
        (torch.zeros(1, 3, 224, 224),),
        path,
        input_names=["picture"],
        output_names=["dials", "parts"],
        dynamic_axes={"picture": sides},
        opset_version=17,
        dynamo=False,
    )


def train(path: Path, *, minutes: float, fonts: Sequence[str], seed: int, checkpoint: Path | None) -> None:
    """Trains for `minutes` of processor time, and writes the network to `path` every few hundred steps."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = DialNetwork().to(memory_format=torch.channels_last)
    if checkpoint and checkpoint.exists():
        network.load_state_dict(torch.load(checkpoint))
    encoder = [*network.stride8.parameters(), *network.stride16.parameters()]
    decoder = [each for each in network.parameters() if each.requires_grad and all(each is not e for e in encoder)]
    optimiser = torch.optim.AdamW([{"params": encoder}, {"params": decoder}], weight_decay=0.02, fused=True)
    renders = {kind: [render_sample(rng, kind, fonts) for _ in range(100)] for kind in (True, False)}
    started, step, progress, recent = time.process_time(), 0, 0.0, []
    while progress < 1:
        step, progress = step + 1, (time.process_time() - started) / (60 * minutes)
        rate = LEARNING_RATE * min(step / 60, 1, max(1.6 * (1 - progress), 0.01))
        for group, share in zip(optimiser.param_groups, (ENCODER_RATE_SHARE, 1), strict=True):
            group["lr"] = rate * share
        network.train()
        network.stem.eval()
        batch = []
        for close_up, count, fresh in ((True, CLOSE_UPS, 2), (False, SCENES, 2)):
            pool = renders[close_up]
            pool += [render_sample(rng, close_up, fonts) for _ in range(fresh)]  # each is used about three times
            del pool[:-RENDERS_KEPT]
            batch += [vary(rng, pool[index]) for index in rng.integers(len(pool), size=count)]
        losses = _losses(network, batch)
        optimiser.zero_grad()
        losses.sum().backward()
        recent.append(losses.detach().numpy())
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        if step % 300 == 0 or progress >= 1:
            print(f"step {step}, {progress:.0%}: {np.mean(recent[-300:], 0).round(2)}", flush=True)
            export(network, path)
            if checkpoint:
                torch.save(network.state_dict(), checkpoint)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the network that finds dials and their parts.")
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--font", action="append", default=[], help="a font file to use besides the bundled ones")
    parser.add_argument("--checkpoint", type=Path, help="weights to go on from, and to keep up to date")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    fonts = (*bundled_fonts(), *options.font)
    train(options.output, minutes=options.minutes, fonts=fonts, seed=options.seed, checkpoint=options.checkpoint)


if __name__ == "__main__":
    main()
