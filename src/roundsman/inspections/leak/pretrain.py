"""Rebuilds the shipped network from renders alone. Needs the `train` extra.

python -m roundsman.inspections.leak.pretrain CHECKPOINT [--steps N] [--seed N] [--out FOLDER]
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from roundsman.inspections.leak import compare
from roundsman.inspections.leak.compare import Floats
from roundsman.inspections.leak.practice import class_shares
from roundsman.scenes.floor_rooms import room
from roundsman.scenes.floor_trials import paint_trial

_SIDE, _ROOM_SIDE, _ROOMS = 128, 176, 400


def _examples(rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
    rooms: list[tuple[Floats, Floats]] = []
    while True:
        clutter = int(rng.choice([0, 1, 3, 6, 12]))
        rooms = [*rooms[-_ROOMS:], room(rng, (_ROOM_SIDE, _ROOM_SIDE), clutter=clutter)]
        for index in rng.integers(len(rooms), size=20):
            x, y = rng.integers(_ROOM_SIDE - _SIDE, size=2)
            dry, facing = (part[y : y + _SIDE, x : x + _SIDE].copy() for part in rooms[index])
            trial = paint_trial(rng, dry, facing)
            yield compare.evidence(*compare.matched(trial.frame, trial.dry)), class_shares(trial)


def main() -> None:
    from roundsman.training import leak

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="a .npz of the weights; training goes on from it if it exists")
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    leak.log.setLevel(logging.INFO)
    cv2.setNumThreads(1)
    examples = _examples(np.random.default_rng(options.seed))
    leak.train(examples, steps=options.steps, seed=options.seed, checkpoint=options.checkpoint, folder=options.out)


if __name__ == "__main__":
    main()
