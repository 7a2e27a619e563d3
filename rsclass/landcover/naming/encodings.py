"""List the ways in which a scene's values may encode reflectance.

A hypothesis combines a row of encodings.csv with a row of atmospheres.csv.
"""

from typing import NamedTuple

import numpy as np

from rsclass.landcover.naming.summary import ValueSummary
from rsclass.landcover.naming.tables import NIR, Row, parse_spectrum, read_table

# The indices of the two parameters that affect all bands.
_GAIN_PARAMETER, HAZE_PARAMETER = 0, 1
# The bright reflectance of a typical scene, which initialises an unknown scale.
_TYPICAL_BRIGHT_SPECTRUM = np.array([0.17, 0.17, 0.19, 0.38, 0.33, 0.25])
# The reflectance that a stretch typically maps to its lowest value.
_STRETCH_BLACK_SPECTRUM = np.array([0.018, 0.018, 0.01, 0.003, 0.001, 0.0005])
PICTURE_MAXIMUM = 255.0
# Additional haze lowers the log transmittance by this multiple of its reflectance.
_EXTINCTION_PER_HAZE = 1.5
# A low sun needs a higher gain and also lengthens the path: d log(haze) / d log(gain).
_HAZE_PER_GAIN = 0.5
_UPSAMPLING_EXPONENT = 3  # the odds of an upsampled product fall with this power of the factor
_SWIR_PICTURE_ODDS = 0.1  # few pictures have short-wave infrared bands


class Hints(NamedTuple):
    """What a scene's metadata says about its encoding."""

    units: str | None = None
    pixel_size: float | None = None  # metres
    is_picture: bool = False  # whether the bands are colour channels


class Hypothesis(NamedTuple):
    """Reflectance is initially `(remove_gamma(value, gamma) - zero) / white - haze`."""

    name: str
    row: Row  # of encodings.csv
    log_odds: float
    gamma: float
    zero: np.ndarray
    white: np.ndarray
    haze: np.ndarray
    # (bands, parameters): the effect of one standard deviation of each parameter on log gain and
    # on haze. Gain and haze each have one parameter for all bands, and one for each band.
    gain_scales: np.ndarray
    haze_scales: np.ndarray

    @property
    def is_scale_free(self) -> bool:
        """Whether `white` is derived from the scene's own values."""
        return self.row["white"].startswith(("each", "all"))


def remove_gamma(values: np.ndarray, gamma: float) -> np.ndarray:
    """Return 8-bit `values` on a linear scale from 0 to 255."""
    if gamma == 1:
        return values
    return PICTURE_MAXIMUM * (np.maximum(values, 0) / PICTURE_MAXIMUM) ** gamma


def list_hypotheses(summary: ValueSummary, roles: list[int], hints: Hints) -> list[Hypothesis]:
    """Return the hypotheses that the range of the values allows."""
    rows = [row for row in read_table("encodings") if _is_in_range(row, summary)]
    atmospheres = read_table("atmospheres")
    # A hint is ignored if the values contradict it.
    declared = tuple(row for row in atmospheres if row["units"] == hints.units)
    if declared and (reflectance := [row for row in rows if row["encoding"] == "reflectance"]):
        rows, atmospheres = reflectance, declared
    elif hints.is_picture:
        rows = [row for row in rows if row["picture"] == "yes"] or rows
    hypotheses = [
        _create_hypothesis(row, atmosphere, summary, roles, hints.pixel_size)
        for row in rows
        for atmosphere in atmospheres
        if float(row[atmosphere["atmosphere"]])
    ]
    return [hypothesis for hypothesis in hypotheses if (hypothesis.white > 0).all()]


def _is_in_range(row: Row, summary: ValueSummary) -> bool:
    dark_low, dark_high = map(float, row["dark within"].split())
    bright_low, bright_high = map(float, row["bright within"].split())
    return bool(
        dark_low <= summary.dark.min()
        and summary.dark.max() <= dark_high
        and bright_low <= summary.bright.max() <= bright_high
    )


def _compute_log_odds(
    row: Row, atmosphere: Row, roles: list[int], pixel_size: float | None
) -> float:
    odds = float(row[atmosphere["atmosphere"]])
    if pixel_size and pixel_size < (finest := float(row["finest pixel"])):
        odds *= (pixel_size / finest) ** _UPSAMPLING_EXPONENT
    if row["picture"] == "yes" and roles[-1] > NIR:
        odds *= _SWIR_PICTURE_ODDS
    return float(np.log(odds))


def _create_hypothesis(
    row: Row, atmosphere: Row, summary: ValueSummary, roles: list[int], pixel_size: float | None
) -> Hypothesis:
    haze_spectrum = parse_spectrum(atmosphere["haze spectrum"])[roles] / 100
    haze = haze_spectrum * float(atmosphere["haze"])
    zero = parse_spectrum(row["zero"].removeprefix("dark"))[roles]
    if row["zero"].startswith("dark"):
        zero *= summary.dark
        haze -= _STRETCH_BLACK_SPECTRUM[roles]
    white = parse_spectrum(row["white"].removeprefix("each").removeprefix("all"))[roles]
    transmittance = parse_spectrum(atmosphere["transmittance"])[roles]
    white *= transmittance
    haze /= transmittance
    if row["white"].startswith("each"):
        white *= np.maximum(summary.bright - zero, float(row["least range"]))
    elif row["white"].startswith("all"):
        white *= np.mean((summary.bright - zero) / white / (_TYPICAL_BRIGHT_SPECTRUM[roles] + haze))

    band_count = len(roles)
    gain_scales, haze_scales = np.zeros((2, band_count, 2 * band_count + 2))
    gain_scales[:, _GAIN_PARAMETER] = float(row["light spread"])
    haze_scales[:, _GAIN_PARAMETER] = (
        _HAZE_PER_GAIN * np.maximum(haze, 0) * gain_scales[:, _GAIN_PARAMETER]
    )
    haze_scales[:, HAZE_PARAMETER] = haze_spectrum * float(atmosphere["haze spread"])
    gain_scales[:, HAZE_PARAMETER] = _EXTINCTION_PER_HAZE * haze_scales[:, HAZE_PARAMETER]
    # The gain also multiplies the initial haze.
    haze_scales[:, HAZE_PARAMETER] += haze * gain_scales[:, HAZE_PARAMETER]
    np.fill_diagonal(gain_scales[:, 2:], float(row["band spread"]))
    np.fill_diagonal(haze_scales[:, -band_count:], parse_spectrum(row["zero spread"])[roles] / 100)
    name = f"{row['encoding']}, {atmosphere['atmosphere']}"
    log_odds = _compute_log_odds(row, atmosphere, roles, pixel_size)
    gamma = float(row["gamma"])
    return Hypothesis(name, row, log_odds, gamma, zero, white, haze, gain_scales, haze_scales)
