"""Joining what several threads ask of one network into one batch, which is how a GPU is kept busy."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]

MOST_BATCHED = 32


class Batcher:
    """Nobody waits for a batch to fill: the requests that arrive while one batch runs make up the next."""

    def __init__(self, run: Callable[..., Arrays]) -> None:
        self._run = run
        self._waiting: list[tuple[Arrays, Future[list[NDArray[Any]]]]] = []
        self._turn, self._busy = threading.Condition(), False

    def run(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """Every input and output has the batch as its first axis."""
        answer: Future[list[NDArray[Any]]] = Future()
        with self._turn:
            self._waiting.append((inputs, answer))
            self._turn.wait_for(lambda: answer.done() or not self._busy)
            if answer.done():
                return answer.result()
            others = [each for each in self._waiting if each[1] is not answer and _form(each[0]) == _form(inputs)]
            batch = [(inputs, answer), *others[: MOST_BATCHED - 1]]
            taken = {future for _, future in batch}
            self._waiting, self._busy = [each for each in self._waiting if each[1] not in taken], True
        try:
            outputs = self._run(*map(np.concatenate, zip(*(asked for asked, _ in batch), strict=True)))
            ends = np.cumsum([len(asked[0]) for asked, _ in batch])[:-1]
            shares = zip(*(np.split(output, ends) for output in outputs), strict=True)
            for (_, future), share in zip(batch, list(shares), strict=True):
                future.set_result(list(share))
        except BaseException as error:  # whatever it is, the others must not wait for ever
            for future in taken:
                if not future.done():
                    future.set_exception(error)
            raise
        finally:
            with self._turn:
                self._busy = False
                self._turn.notify_all()
        return answer.result()


def _form(inputs: Arrays) -> list[object]:
    return [(each.shape[1:], each.dtype) for each in inputs]
