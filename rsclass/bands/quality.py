"""The decoding rules of quality layers, which are data in quality.toml."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FlagTests = Sequence[Mapping[str, Any]]


class QualityEncoding(NamedTuple):
    """One table of quality.toml, which documents the fields."""

    description: str
    names: str = ""
    context: str = ""
    fill: FlagTests = ()
    cloud: FlagTests = ()
    is_fallback: bool = False


@cache
def load_quality_encodings() -> dict[str, QualityEncoding]:
    tables = tomllib.loads(Path(__file__).with_name("quality.toml").read_text("utf-8"))
    return {name: QualityEncoding(**table) for name, table in tables.items()}


def find_quality_encoding(layer_name: str, context: str = "") -> str | None:
    """Return the key of the encoding that a name such as "qa_pixel" or "SCL_20m" denotes.

    `context` contains the name of the sensor and those of the input's other layers.
    """
    words = "_".join(re.findall(r"[a-z0-9]+", layer_name.lower()))
    for key, encoding in load_quality_encodings().items():
        is_applicable = re.search(encoding.context, context, re.IGNORECASE)
        if encoding.names and is_applicable and re.search(f"(^|_)({encoding.names})(_|$)", words):
            return key
    return None


def evaluate_flag_tests(tests: FlagTests, flags: np.ndarray) -> np.ndarray:
    """Return where any of the tests holds for the 16-bit `flags`."""
    is_match = np.zeros(flags.shape, bool)
    for test in tests:
        if "bits" in test:
            is_match |= flags & sum(1 << bit for bit in test["bits"]) != 0
        elif "range" in test:
            is_match |= (test["range"][0] <= flags) & (flags <= test["range"][1])
        else:
            first_bit, last_bit = test.get("field", (0, 15))
            field = flags >> first_bit & (1 << last_bit - first_bit + 1) - 1
            is_match |= np.isin(field, test["values"])
    return is_match
