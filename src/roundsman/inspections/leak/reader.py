"""Calls each cell of the floor dry, wet or covered.

The network comes with the package, trained on renders. Its last layer, the head, is fitted to each camera.
"""

from dataclasses import dataclass
from importlib.resources import files

import cv2
import numpy as np

from roundsman.backbones.runtime import Network, open_network
from roundsman.inspections.leak import compare
from roundsman.inspections.leak.compare import Floats, Pixels

DRY, WET, COVERED = range(3)
# How far a liquid's contrast may be from a taught one's, as a share of it: depth and light vary about so much.
LIQUID_SPREAD = 0.3


@dataclass(frozen=True)
class Reading:
    """Maps, channels last. Colours are log brightness and two opponent colours."""

    features: Floats
    colour: Floats
    contrast: Floats  # against the dry floor at the same exposure


@dataclass(frozen=True, eq=False)
class Reader:
    network: Network
    head: Floats  # a row for each feature, then the bias, then a row for each liquid; a column for each class
    liquids: Floats  # the contrast of each liquid seen in the wet teaching pictures

    @classmethod
    def shipped(cls) -> "Reader":
        folder = files(__package__)
        with (folder / "floor_head.npy").open("rb") as head:
            network = open_network((folder / "floor.onnx").read_bytes())
            return cls(network, np.load(head), np.zeros((0, 3), np.float32))

    def read(self, cut: Pixels, dry: Pixels) -> Reading:
        now, before = compare.matched(cut, dry)
        features = self.network.run(compare.evidence(now, before)[None])[0][0]
        colour, taught = (np.asarray(cv2.resize(p, None, fx=0.5, fy=0.5), np.float32) for p in (now, before))
        return Reading(features.transpose(1, 2, 0), colour, colour - taught)

    def inputs(self, reading: Reading) -> Floats:
        """What the head weighs: one row for each of its rows, one column for each cell."""
        features = reading.features.transpose(2, 0, 1)
        planes = [np.ones(features.shape[1:], np.float32)]
        for liquid in self.liquids:
            distance = ((cv2.blur(reading.contrast, (3, 3)) - liquid) ** 2).sum(axis=2)
            planes.append(np.exp(-distance / (2 * LIQUID_SPREAD**2 * (liquid @ liquid))))
        return np.concatenate([features, planes], dtype=np.float32).reshape(-1, planes[0].size)

    def chances(self, reading: Reading) -> Floats:
        """The probability of each class in each cell, classes first."""
        return softmax(self.head.T @ self.inputs(reading)).reshape(3, *reading.features.shape[:2])


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0), np.float32)
