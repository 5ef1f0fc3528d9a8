"""The network that tells dry, wet and covered floor apart, and its training on renders.

The package ships the result, so teaching a camera never comes here.
"""

import copy
import io
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

log = logging.getLogger(__name__)

Example = tuple[NDArray[np.float32], NDArray[np.float32]]  # evidence and class shares, channels first

_BATCH, _SAVE_EVERY = 16, 250
# Painting costs as much as learning, so each example is kept a while and seen two or three times.
_FRESH, _KEPT = 6, 2000

# Dry floor is nine tenths of every picture; these weights keep the other two from being drowned.
_CLASS_WEIGHTS = (1.0, 2.0, 1.5)


def _block(inputs: int, outputs: int, *, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0)


class FloorNet(nn.Module):  # type: ignore[misc]  # PyTorch is not installed where types are checked
    """A small U-Net. It gives 16 features for each 2x2 pixels, and `head` classes them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.down2 = _block(channels, 16, stride=2)
        self.down4, self.mix4 = _block(16, 32, stride=2), _block(32, 32)
        self.down8, self.mix8 = _block(32, 56, stride=2), _block(56, 56)
        self.down16 = _block(56, 80, stride=2)
        self.mix16, self.wide16 = _block(80, 80), _block(80, 80, dilation=2)
        self.up16, self.up8 = _block(80, 56), _block(56, 32)
        self.up4, self.up2 = _block(32, 16), _block(16, 16)
        self.head = nn.Conv2d(16, 3, 1)

    def forward(self, evidence: Tensor) -> Tensor:
        at2 = self.down2(evidence)
        at4 = self.down4(at2)
        at4 = at4 + self.mix4(at4)
        at8 = self.down8(at4)
        at8 = at8 + self.mix8(at8)
        at16 = self.down16(at8)
        at16 = at16 + self.mix16(at16)
        at16 = at16 + self.wide16(at16)
        at8 = self.up8(at8 + _doubled(self.up16(at16)))
        at4 = self.up4(at4 + _doubled(at8))
        features: Tensor = self.up2(at2 + _doubled(at4))
        return features


def _loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy, plus each picture's Dice loss on wet so that small puddles count too."""
    logs = logits.log_softmax(1)
    entropy = -(truth * logs * torch.tensor(_CLASS_WEIGHTS)[:, None, None]).sum(1).mean()
    wet, true_wet = logs[:, 1].exp(), truth[:, 1]
    overlap, total = (wet * true_wet).sum((1, 2)), (wet + true_wet).sum((1, 2))
    return entropy + 0.4 * (1 - (2 * overlap + 20) / (total + 20)).mean()


class _Orthogonal:
    """Momentum whose step is made orthogonal for each kernel (Jordan et al.'s Muon).

    Training has minutes of one core, and this gets further in them than Adam alone.
    """

    def __init__(self, kernels: list[nn.Parameter]) -> None:
        self._kernels = kernels
        self._matrices = [nn.Parameter(torch.zeros(len(k), k[0].numel())) for k in kernels]
        self._muon = torch.optim.Muon(self._matrices, weight_decay=0.0)

    def step(self, rate: float) -> None:
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            matrix.data.zero_()
            matrix.grad = None if kernel.grad is None else kernel.grad.reshape(matrix.shape)
        self._muon.param_groups[0]["lr"] = rate
        self._muon.step()
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            kernel.data.mul_(1 - 0.02 * rate).add_(matrix.data.view(kernel.shape))


def _batches(examples: Iterator[Example]) -> Iterator[tuple[Tensor, Tensor]]:
    kept: list[tuple[Tensor, Tensor]] = []
    while True:
        for _ in range(_FRESH if kept else 10 * _BATCH):
            evidence, truth = map(torch.from_numpy, next(examples))
            kept.append((evidence.bfloat16().permute(1, 2, 0).contiguous(), truth))
        del kept[:-_KEPT]
        chosen = [kept[index] for index in torch.randperm(len(kept))[:_BATCH]]
        chosen[::2] = [(evidence.flip(1), truth.flip(2)) for evidence, truth in chosen[::2]]
        yield torch.stack([e for e, _ in chosen]).permute(0, 3, 1, 2), torch.stack([t for _, t in chosen])


def _export(net: FloorNet, channels: int, folder: Path) -> None:
    """Write the ONNX graph up to the features, and the head as a matrix whose last row is the bias."""
    net, graph = copy.deepcopy(net).eval(), io.BytesIO()
    torch.onnx.export(
        net,
        (torch.zeros(1, channels, 64, 64),),
        graph,
        input_names=["evidence"],
        output_names=["features"],
        dynamic_axes={"evidence": {2: "height", 3: "width"}, "features": {2: "rows", 3: "columns"}},
        opset_version=17,
        dynamo=False,
    )
    (folder / "floor.onnx").write_bytes(graph.getvalue())
    np.save(folder / "floor_head.npy", torch.cat([net.head.weight[:, :, 0, 0].T, net.head.bias[None]]).detach().numpy())


def train(examples: Iterator[Example], *, steps: int, seed: int, checkpoint: Path, folder: Path) -> None:
    """Train, going on from `checkpoint` if it exists, with a rate that warms up, holds and then decays."""
    torch.manual_seed(seed)
    channels = len(next(examples)[0])
    net = FloorNet(channels).to(memory_format=torch.channels_last)
    if checkpoint.exists():
        net.load_state_dict({name: torch.from_numpy(array) for name, array in np.load(checkpoint).items()})
    orthogonal = _Orthogonal([p for p in net.parameters() if p.shape[2:] == (3, 3)])
    adam = torch.optim.Adam([p for p in net.parameters() if p.shape[2:] != (3, 3)])
    losses = []
    for step, (evidence, truth) in zip(range(1, steps + 1), _batches(examples), strict=False):
        pace = min(step / 30, 1.0, (steps + 1 - step) / (0.9 * steps))
        with torch.autocast("cpu", torch.bfloat16):
            logits = net.head(net(evidence))
        loss = _loss(logits.float().contiguous(), truth)
        net.zero_grad()
        loss.backward()
        orthogonal.step(0.008 * pace)
        adam.param_groups[0]["lr"] = 0.003 * pace
        adam.step()
        losses.append(loss.item())
        if step % _SAVE_EVERY == 0 or step == steps:
            log.info("step %d: loss %.4f", step, np.mean(losses[-_SAVE_EVERY:]))
            np.savez(checkpoint, **{name: tensor.numpy() for name, tensor in net.state_dict().items()})
            _export(net, channels, folder)
