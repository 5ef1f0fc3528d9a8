"""Arrays that training reads many times, kept in a temporary file so that memory does not grow with them."""

import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundsman.errors import RoundsmanError


def shelve(arrays: Iterable[NDArray[Any]]) -> list[NDArray[Any]]:
    """Read-only views of the arrays, of which there must be one at least. The file goes when the last view does."""
    places = []
    try:
        with tempfile.TemporaryFile() as file:
            for array in arrays:
                places.append((array.shape, array.dtype, file.tell()))
                file.write(array.tobytes())
            file.flush()
            whole = np.memmap(file, np.uint8, "r")
    except OSError as error:
        raise RoundsmanError(f"{tempfile.gettempdir()}: cannot hold the teaching pictures: {error.strerror}") from error
    return [np.ndarray(shape, dtype, whole, offset) for shape, dtype, offset in places]
