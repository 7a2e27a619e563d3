"""The algorithm, initialiser, metric and parameters of a fit, validated on construction."""

import math
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from rsclass.errors import OptionError
from rsclass.kmeans.metrics import FUNCTION_METRIC, MAX_POWER, METRICS
from rsclass.limits import MAX_CLASSES
from rsclass.util.validation import is_integer, require_value

_MEAN_METRICS = ("euclidean", "mahalanobis")  # whose optimal centre is the mean

# The metrics that each algorithm supports, with its default first.
ALGORITHMS = {
    "lloyd": METRICS,
    "macqueen": _MEAN_METRICS,
    "hartigan": _MEAN_METRICS,
    "minibatch": (*_MEAN_METRICS, "cosine"),
    "bisecting": METRICS,
    "kmedians": ("manhattan", "canberra"),
    "kmedoids": (*METRICS, FUNCTION_METRIC),
    "isodata": (*_MEAN_METRICS, "cosine"),
}
INITS = (
    *("k-means++", "k-means||", "first", "spaced", "random", "box"),
    *("farthest", "hierarchical", "canopy", "given"),
)


class Parameter(NamedTuple):
    """The definition of a --param key."""

    owner: str | None  # the algorithm, init or metric that reads it; None for all
    default: Any
    expected: str  # describes the valid values in error messages
    parse: Callable[[Any], Any]  # raises ValueError or TypeError


def _define_number(
    owner: str | None,
    default: Any,
    minimum: float,
    maximum: float = math.inf,
    is_integral: bool = False,
) -> Parameter:
    def parse(value: Any) -> float:
        number = float(value)
        if not (math.isfinite(number) and minimum <= number <= maximum) or (
            is_integral and number % 1
        ):
            raise ValueError
        return int(number) if is_integral else number

    bounds = f"{minimum} or more" if maximum == math.inf else f"from {minimum} to {maximum}"
    return Parameter(
        owner, default, f"{'an integer' if is_integral else 'a number'}, {bounds}", parse
    )


def _define_choice(owner: str, *choices: str) -> Parameter:
    def parse(value: Any) -> str:
        return choices[choices.index(str(value).strip().lower())]

    return Parameter(owner, choices[0], " or ".join(choices), parse)


def _parse_rows(value: Any) -> tuple[int, ...]:
    parts = value.split(",") if isinstance(value, str) else np.ravel(value)
    rows = tuple(map(_define_number(None, None, 1, is_integral=True).parse, parts))
    if not rows:
        raise ValueError
    return rows


def _parse_centres(value: Any) -> np.ndarray:
    if isinstance(value, str):
        value = [row.split(",") for row in value.strip("; ").split(";")]
    centres = np.array(value, np.float64)
    if centres.ndim != 2 or not centres.size or not np.isfinite(centres).all():
        raise ValueError
    return centres


PARAMETERS = {
    "tol": _define_number(None, 1e-4, 0),
    "max_iter": _define_number(None, 300, 1, 10**9, is_integral=True),
    "p": _define_number("minkowski", 3.0, 1, MAX_POWER),
    "batch_size": _define_number("minibatch", 4096, 1, is_integral=True),
    "split": _define_choice("bisecting", "error", "size"),
    "trials": _define_number("bisecting", 3, 1, 1000, is_integral=True),
    "max_error": _define_number("bisecting", None, 0),
    "min_size": _define_number("isodata", None, 0),
    "max_spread": _define_number("isodata", None, 0),
    "min_distance": _define_number("isodata", None, 0),
    "start": _define_choice("farthest", "random", "mean"),
    "linkage": _define_choice("hierarchical", "ward", "average", "complete", "single"),
    "rounds": _define_number("k-means||", 5, 1, 100, is_integral=True),
    "oversampling": _define_number("k-means||", 2.0, 0.1, 100),
    "t1": _define_number("canopy", None, 0),
    "t2": _define_number("canopy", None, 0),
    "rows": Parameter("given", None, "row numbers from 1, such as 6,12,18", _parse_rows),
    "centres": Parameter(
        "given", None, "rows of finite numbers, such as '1,2;3,4'", _parse_centres
    ),
    "k_min": _define_number("auto", 2, 2, MAX_CLASSES, is_integral=True),
    "k_max": _define_number("auto", None, 2, MAX_CLASSES, is_integral=True),
}


@dataclass(frozen=True)
class Settings:
    """The settings of a fit. None selects a default. Construction normalises names and `params`."""

    k: int | Literal["auto"] | None
    algorithm: Any = None
    init: Any = None
    metric: Any = None
    restarts: int | None = None
    seed: int = 0
    params: Mapping[str, Any] = field(default_factory=dict)
    jobs: int = 1

    def __post_init__(self) -> None:
        is_valid_k = self.k in (None, "auto") or is_integer(self.k, 1)
        require_value(is_valid_k, "-k", self.k, "an integer, 1 or more, or 'auto'")
        is_valid_restarts = self.restarts is None or is_integer(self.restarts, 1)
        require_value(is_valid_restarts, "--restarts", self.restarts, "an integer, 1 or more")
        require_value(is_integer(self.seed, 0), "--seed", self.seed, "an integer, 0 or more")
        require_value(is_integer(self.jobs, 1), "--jobs", self.jobs, "an integer, 1 or more")
        params = {
            str(name).strip().lower().replace("-", "_"): value
            for name, value in self.params.items()
        }
        init = self.init
        if not (init is None or isinstance(init, str) or callable(init)):
            init, params["centres"] = "given", init
        default_init = "given" if params.keys() & {"rows", "centres"} else INITS[0]
        self._set_field("init", _match_name("--init", init, INITS) or default_init)
        self._resolve_algorithm_and_metric()
        self._set_field(
            "params", {name: self._parse_parameter(name, value) for name, value in params.items()}
        )
        self._validate_explicit_centres()
        self._validate_ranges()

    def __getitem__(self, name: str) -> Any:
        """Return a parameter's value, or its default."""
        return self.params.get(name, PARAMETERS[name].default)

    @property
    def can_infer_k(self) -> bool:
        """Whether the algorithm or initialiser can determine k."""
        if self.algorithm == "bisecting":
            return "max_error" in self.params
        return self.init in ("canopy", "given")

    @property
    def has_fixed_k(self) -> bool:
        """Whether the result has exactly `k` clusters, if there are enough distinct points."""
        return self.algorithm != "isodata" and "max_error" not in self.params

    def copy_with(self, **changes: Any) -> "Settings":
        """Return a copy with `changes`, omitting parameters whose owner has been replaced."""
        replaced_values = [
            getattr(self, name) for name in changes if getattr(self, name) != changes[name]
        ]
        params = {
            name: value
            for name, value in self.params.items()
            if (PARAMETERS[name].owner or "all") not in replaced_values
        }
        return replace(self, params=params, **changes)

    def _set_field(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _resolve_algorithm_and_metric(self) -> None:
        algorithm = _match_name(
            "--algorithm", self.algorithm, tuple(ALGORITHMS), allow_callable=False
        )
        algorithm = algorithm or ("kmedoids" if callable(self.metric) else "lloyd")
        supported_metrics = ALGORITHMS[algorithm]
        metric = _match_name("--metric", self.metric, METRICS) or supported_metrics[0]
        name = FUNCTION_METRIC if callable(metric) else metric
        if name not in supported_metrics:
            alternatives = [other for other, metrics in ALGORITHMS.items() if name in metrics]
            raise OptionError(
                f"--algorithm {algorithm} does not support the {name} metric. "
                f"Use --metric {' or '.join(supported_metrics)}, "
                f"or --algorithm {' or '.join(alternatives)}."
            )
        self._set_field("algorithm", algorithm)
        self._set_field("metric", metric)

    def _parse_parameter(self, name: str, value: Any) -> Any:
        active_owners = (None, self.algorithm, self.init, self.metric, self.k)
        valid_names = [
            key for key, parameter in PARAMETERS.items() if parameter.owner in active_owners
        ]
        if name not in valid_names:
            cause = f"belongs to {PARAMETERS[name].owner}" if name in PARAMETERS else "is unknown"
            raise OptionError(f"--param {name} {cause}. Expected one of {', '.join(valid_names)}.")
        try:
            return PARAMETERS[name].parse(value)
        except (TypeError, ValueError, OverflowError):
            raise OptionError(
                f"--param {name} is {reprlib.repr(value)}; expected {PARAMETERS[name].expected}."
            ) from None

    def _validate_explicit_centres(self) -> None:
        if self.init != "given":
            return
        if len(self.params.keys() & {"rows", "centres"}) != 1:
            raise OptionError("--init given needs either --param rows=... or --param centres=...")
        if self.algorithm == "bisecting":
            raise OptionError("bisecting starts from one cluster, so it takes no initial centres.")
        if self.k == "auto":
            raise OptionError("Explicit centres determine k. Remove -k auto.")

    def _validate_ranges(self) -> None:
        if self.k == "auto" and not self.has_fixed_k:
            raise OptionError(f"{self.algorithm} determines k with these settings. Remove -k auto.")
        for lower, upper in (("t2", "t1"), ("k_min", "k_max")):
            value, limit = self.params.get(lower, 0), self.params.get(upper, math.inf)
            require_value(value <= limit, f"--param {lower}", value, f"at most {upper}={limit}")


def _match_name(
    option: str, value: Any, names: tuple[str, ...], allow_callable: bool = True
) -> Any:
    """Return the item of `names` that equals `value`, ignoring case and hyphens."""
    if value is None or (allow_callable and callable(value)):
        return value
    for name in names:
        if str(value).strip().lower().replace("-", "") == name.replace("-", ""):
            return name
    raise OptionError(f"{option} is {value!r}; expected one of {', '.join(names)}.")
