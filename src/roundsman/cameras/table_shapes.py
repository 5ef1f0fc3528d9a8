"""Whether a table of temperatures is whole. It has no mark at its end, so only its shape can tell."""

from fractions import Fraction

from roundsman.frames.thermal.tables import cut_off

# Rows to columns, of a thermal sensor either way up.
SENSOR_ASPECTS = frozenset(map(Fraction, ("3/4", "4/5", "1", "5/4", "4/3")))
SENSOR_WIDTHS = frozenset({80, 160, 256, 320, 336, 384, 464, 640, 1024, 1280})


class TableShapes:
    """For one camera's tables. A size is the columns and the rows."""

    def __init__(self) -> None:
        self._rows: dict[int, int] = {}  # of the last whole table of each width
        self._refused: tuple[int, int] | None = None

    def is_usual(self, size: tuple[int, int]) -> bool:
        """If not, its writer may only have paused."""
        columns, rows = size
        known = self._rows.get(columns, 0)
        return rows == known or (rows > known and Fraction(rows, columns) in SENSOR_ASPECTS)

    def admit(self, size: tuple[int, int]) -> str | None:
        """Why a table that will grow no more is not whole. Two in a row of one size show that the camera gives that."""
        columns, rows = size
        expected = self._rows.get(columns, columns * 3 // 4 if columns in SENSOR_WIDTHS else 0)
        if rows < expected and size != self._refused:
            self._refused = size
            return cut_off(rows, expected)
        self._rows[columns], self._refused = rows, None
        return None
