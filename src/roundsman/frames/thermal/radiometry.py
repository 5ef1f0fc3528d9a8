"""Temperatures, and how a FLIR sensor's counts become them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

Celsius = NDArray[np.float32]

ZERO_C_K = 273.15
SATURATION_MARGIN_K = 0.05
LEAST_SPREAD_K = 1.0  # so that a scene all of one temperature does not turn its noise into a picture


@dataclass(frozen=True)
class Conditions:
    """What lay between the object and the sensor."""

    emissivity: float
    distance_m: float
    reflected_c: float
    air_c: float
    humidity_percent: float
    window_c: float
    window_transmission: float


@dataclass(frozen=True)
class Sensor:
    """A camera's calibration: its Planck curve, its model of the air, and the count at which it saturates."""

    r1: float
    r2: float
    b: float
    f: float
    offset: float
    alphas: tuple[float, float]
    betas: tuple[float, float]
    x: float
    top_count: float = 2**16 - 1

    def count_at(self, temperature_c: float) -> float:
        """What a black body of this temperature gives."""
        return float(self.r1 / (self.r2 * (np.exp(self.b / (temperature_c + ZERO_C_K)) - self.f)) - self.offset)

    def air_transmission(self, conditions: Conditions) -> float:
        # Water in the air, in g/m³, from a fit of the saturation curve; then two bands that it absorbs in.
        water = (
            conditions.humidity_percent
            / 100
            * np.exp(np.polyval((6.8455e-7, -2.7816e-4, 6.939e-2, 1.5587), conditions.air_c))
        )
        bands = np.exp(
            -np.sqrt(conditions.distance_m) * (np.array(self.alphas) + np.array(self.betas) * np.sqrt(water))
        )
        return float(self.x * bands[0] + (1 - self.x) * bands[1])

    def to_celsius(self, counts: NDArray[Any], conditions: Conditions) -> Celsius:
        """NaN where a count is lower than the surroundings alone would give."""
        with np.errstate(all="ignore"):
            emissivity, window = conditions.emissivity, conditions.window_transmission
            air = self.air_transmission(conditions)
            # The sensor sees the object, what the object reflects, the air's own glow, and the window's.
            others = window * air * (1 - emissivity) * self.count_at(conditions.reflected_c)
            others += window * (1 - air) * self.count_at(conditions.air_c)
            others += (1 - window) * self.count_at(conditions.window_c) if window < 1 else 0
            gain = np.float32(1) / np.float32(emissivity * air * window if air > 0 else 0)
            signal = counts.astype(np.float32) * gain + np.float32(self.offset - others * gain)
            celsius = np.float32(self.b) / np.log(np.float32(self.r1 / self.r2) / signal + np.float32(self.f))
        celsius[~((signal > 0) & (celsius > 0) & np.isfinite(celsius))] = np.nan
        return np.asarray(celsius - np.float32(ZERO_C_K))


@dataclass(frozen=True, eq=False)
class Thermogram:
    celsius: Celsius  # NaN where there is no reading
    saturation_c: float = np.inf  # a pixel at or above this may be hotter still
    unit_stated: bool = True  # False for bare numbers, which are taken for °C
    raw: tuple[NDArray[np.uint16], Sensor, Conditions] | None = None
    taken_at: datetime | None = None

    @classmethod
    def from_counts(cls, counts: NDArray[np.uint16], sensor: Sensor, conditions: Conditions) -> Thermogram:
        top_c = float(sensor.to_celsius(np.array([sensor.top_count]), conditions)[0])
        top_c = np.inf if np.isnan(top_c) else top_c - SATURATION_MARGIN_K
        return cls(sensor.to_celsius(counts, conditions), top_c, raw=(counts, sensor, conditions))

    def to_grey(self) -> NDArray[np.uint8]:
        """A picture that is the same in winter and summer, and in which one hot spot does not blacken the rest."""
        sample = self.celsius[:: 1 + len(self.celsius) // 100, :: 1 + self.celsius.shape[1] // 100]
        low, middle, high = (
            np.quantile(known, (0.05, 0.5, 0.95)) if (known := sample[np.isfinite(sample)]).size else (0, 0, 0)
        )
        spread = np.float32(max(LEAST_SPREAD_K, (high - low) / 4))
        levels = 100 + 40 * np.arcsinh((self.celsius - np.float32(middle)) / spread)
        return np.asarray(np.clip(np.nan_to_num(levels), 0, 255), np.uint8)
