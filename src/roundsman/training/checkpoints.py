"""The file from which an interrupted run carries on."""

import logging
import time
from collections.abc import Callable
from typing import Any

import torch

from roundsman.errors import RoundsmanError
from roundsman.files import replacing
from roundsman.training.recipes import Run

log = logging.getLogger(__name__)

EVERY_S = 30.0
MOST_TIME_SHARE = 0.03  # that goes on saving; a large network on a slow disk is saved less often


class Checkpoints:
    def __init__(self, run: Run) -> None:
        self._path, self._fingerprint = run.checkpoint, run.fingerprint
        self._due_s = time.monotonic() + EVERY_S

    def load(self) -> dict[str, Any] | None:
        """What an earlier run with the same pictures and settings left."""
        if self._path is None or not self._path.exists():
            return None
        try:
            saved = torch.load(self._path, map_location="cpu", weights_only=True)
            fingerprint, state = saved["fingerprint"], dict(saved["state"])
        except Exception as error:  # zipfile, pickle and PyTorch between them raise most built-in errors
            raise RoundsmanError(
                f"{self._path}: is not a checkpoint, or is damaged; delete it to start again"
            ) from error
        if fingerprint != self._fingerprint:
            raise RoundsmanError(
                f"{self._path}: is from an unfinished run with other pictures or options; "
                "repeat that run to finish it, or delete the file to start this one"
            )
        return state

    def save_if_due(self, state: Callable[[], dict[str, Any]]) -> None:
        started_s = time.monotonic()
        if self._path is None or started_s < self._due_s:
            return
        with replacing(self._path) as file:
            try:
                torch.save({"fingerprint": self._fingerprint, "state": state()}, file)
            except RuntimeError as error:  # how PyTorch passes on a full disk
                raise RoundsmanError(f"{self._path}: cannot be written; is the disk full?") from error
        self._due_s = time.monotonic() + max(EVERY_S, (time.monotonic() - started_s) / MOST_TIME_SHARE)
