"""From a frame to temperatures that can be trusted, or to the reason why it has none."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.errors import RoundsmanError
from roundsman.frames import Frame
from roundsman.frames.thermal.radiometry import SATURATION_MARGIN_K, ZERO_C_K, Celsius, Thermogram

COLDEST_C, HOTTEST_C = -150.0, 3000.0  # no camera reads past these, so such numbers are counts or fillers
KELVIN_LIKE = (200.0, 350.0)  # a whole scene of these numbers is far likelier kelvin than a furnace
MOST_UNREAD = 0.5  # of the pixels
PLATEAU_PIXELS, PLATEAU_RATIO, PLATEAU_LEVELS = 9, 4, 32
LONG_WAVE_B_K = 1439.0  # Planck's second constant over 10 µm, the middle of an uncooled camera's band
DEAD_JUMP_K = 2.0
DEAD_SHARPNESS = 1.5  # optics spread a real point over its neighbours; a dead pixel outdoes them by more than this

FALSE_COLOUR = (
    "it is a picture without temperatures, and false colours cannot be turned back into them. Give FLIR's radiometric "
    "JPEG as the camera saved it, or export CSV or float TIFF from the maker's software (for DJI, its Thermal SDK)"
)
COUNTS = "it holds uncalibrated counts, not °C; export temperatures, or if they are linear give --scale and --offset"


@dataclass(frozen=True)
class Corrections:
    """What the user knows better than the file. With `scale` or `offset`, °C = number * scale + offset."""

    emissivity: float | None = None
    reflected_c: float | None = None
    distance_m: float | None = None
    humidity_percent: float | None = None
    scale: float | None = None
    offset: float | None = None

    def __post_init__(self) -> None:
        for name, value, low, high in (
            ("emissivity", self.emissivity, 0.01, 1),
            ("reflected temperature", self.reflected_c, -273, HOTTEST_C),
            ("distance", self.distance_m, 0, 10_000),
            ("humidity, in percent,", self.humidity_percent, 0, 100),
            ("scale", self.scale, 1e-6, 1000),
            ("offset", self.offset, -1e6, 1e6),
        ):
            if value is not None and not low <= value <= high:
                raise RoundsmanError(f"the {name} runs from {low:g} to {high:g}; got {value:g}")

    def apply(self, frame: Frame) -> Thermogram | str:
        """The frame's temperatures, or why it has none."""
        names = ("emissivity", "reflected_c", "distance_m", "humidity_percent")
        changes = {name: value for name in names if (value := getattr(self, name)) is not None}
        thermogram, linear = frame.thermal, self.scale is not None or self.offset is not None
        if thermogram is None:
            if frame.counts is None or frame.counts.ndim == 3:
                return FALSE_COLOUR
            if not linear:
                return COUNTS
            thermogram = Thermogram(frame.counts.astype(np.float32), 2**16 - 1, unit_stated=False)
        if thermogram.raw:
            counts, sensor, conditions = thermogram.raw
            thermogram = (
                Thermogram.from_counts(counts, sensor, replace(conditions, **changes)) if changes else thermogram
            )
        elif changes:
            return "its temperatures are already worked out, so emissivity and the like cannot be changed"
        if linear and not thermogram.unit_stated:
            scale, offset = np.float32(self.scale or 1), np.float32(self.offset or 0)
            top_c = float(thermogram.saturation_c * scale + offset) - SATURATION_MARGIN_K
            thermogram = Thermogram(thermogram.celsius * scale + offset, top_c)
        return _plausible(thermogram)


def with_emissivity(
    readings_c: NDArray[np.float64], emissivity: float, thermogram: Thermogram, stated: float | None, ambient_c: float
) -> NDArray[np.float64] | str:
    """What some of a thermogram's readings would be at another emissivity, or why that cannot be said.

    A radiometric file has its own curve and conditions. Other temperatures are taken to be from a long-wave camera
    that was set to the `stated` emissivity, with surroundings at ambient.
    """
    b, f, reflected_c = LONG_WAVE_B_K, 1.0, ambient_c
    if thermogram.raw:
        _, sensor, conditions = thermogram.raw
        b, f, reflected_c, stated = sensor.b, sensor.f, conditions.reflected_c, conditions.emissivity
    if stated is None:
        return "its temperatures are already worked out, so its own emissivity needs `camera_emissivity` too"
    seen, reflected = (1 / (np.exp(b / (each + ZERO_C_K)) - f) for each in (readings_c, reflected_c))
    # What leaves a surface is its own glow times its emissivity, and the rest is reflection.
    glow = reflected + (seen - reflected) * stated / emissivity
    if not (glow > 0).all():
        return "it reads colder than its reflection alone would make it; check the emissivity"
    return np.asarray(b / np.log(1 / glow + f) - ZERO_C_K)


def _plausible(thermogram: Thermogram) -> Thermogram | str:
    celsius = thermogram.celsius
    readable = (celsius > COLDEST_C) & (celsius < HOTTEST_C)
    if np.mean(np.abs(celsius) >= HOTTEST_C) > MOST_UNREAD and not thermogram.raw:
        return COUNTS
    if readable.mean() < 1 - MOST_UNREAD:
        return "most of its pixels have no reading" + ("; check the emissivity" if thermogram.raw else "")
    known = celsius[readable]
    if not thermogram.unit_stated:
        if known.min() >= 0 and known.max() <= 1:
            return "its numbers all lie between 0 and 1, as in a scaled picture; if they are °C, give --offset 0"
        if known.min() > KELVIN_LIKE[0] and np.median(known) < KELVIN_LIKE[1]:
            return "its numbers may be kelvin; if so give --offset -273.15, and if they are °C give --offset 0"
        if known.min() > KELVIN_LIKE[1] and (known == known.round()).all():
            return COUNTS
    saturation_c = thermogram.saturation_c if thermogram.raw else min(thermogram.saturation_c, _plateau(known))
    if (celsius >= HOTTEST_C).any():  # too hot to state is not the same as unread
        saturation_c = min(saturation_c, float(known.max()))
    celsius = np.where(readable, celsius, np.where(celsius >= HOTTEST_C, known.max(), np.float32(np.nan)))
    return replace(thermogram, celsius=celsius, saturation_c=saturation_c)


def _plateau(known: Celsius) -> float:
    """An export does not say where the camera saturated, but leaves a heap of pixels at exactly its top value."""
    if np.count_nonzero(known == known.max()) < PLATEAU_PIXELS:
        return np.inf
    levels, counts = np.unique(known, return_counts=True)
    return float(levels[-1]) if len(levels) > PLATEAU_LEVELS and counts[-1] > PLATEAU_RATIO * counts[-2] else np.inf


def mend(celsius: Celsius) -> Celsius:
    """With each dead pixel, or pair of them, given its neighbours' median. Unread areas become the coldest reading."""
    filled = np.nan_to_num(celsius, nan=float(np.nanmin(celsius)))
    median = np.asarray(cv2.medianBlur(filled, 3), np.float32)
    filled = np.where(np.isnan(celsius), median, filled)
    rows, columns = np.nonzero(np.abs(filled - median) > DEAD_JUMP_K)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(filled, 2, "reflect"), (5, 5))[rows, columns]
    around = around * np.sign(filled - median)[rows, columns, None, None]  # a cold one is a hot one upside down
    third = np.sort(around[:, 1:4, 1:4].reshape(-1, 9), axis=1)[:, -3]
    background = np.sort(around.reshape(-1, 25), axis=1)[:, 2]
    dead = around[:, 2, 2] - third > np.maximum(DEAD_JUMP_K, DEAD_SHARPNESS * (third - background))
    filled[rows[dead], columns[dead]] = median[rows[dead], columns[dead]]
    return filled
