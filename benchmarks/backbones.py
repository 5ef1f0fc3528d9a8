"""Stores timm's features of one rendered picture, for the tests to hold the backbones to."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import run_peer
from roundsman.backbones import BACKBONES
from roundsman.frames import resize
from roundsman.scenes.panel import render_panel

STORED = Path(__file__).parents[1] / "tests" / "backbones" / "timm_features.npz"

picture = resize(render_panel(np.random.default_rng(0), "run")[0], 224, 112)  # a multiple of both strides
with tempfile.TemporaryDirectory() as folder:
    np.save(Path(folder) / "picture.npy", picture)
    theirs = run_peer("timm_features", Path(folder) / "picture.npy", weights=[each.repository for each in BACKBONES])
np.savez_compressed(STORED, picture=picture, **{name: np.float32(features) for name, features in theirs.items()})
for backbone in BACKBONES:
    error = backbone.open().run(picture[None])[0][0] - theirs[backbone.name]
    print(f"{backbone.name}: differs from timm by {np.linalg.norm(error) / np.linalg.norm(theirs[backbone.name]):.2e}")
