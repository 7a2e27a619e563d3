"""Distance metrics, and their serialisation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rsclass.errors import ModelError, OptionError
from rsclass.jit import Constant

METRICS = ("euclidean", "manhattan", "minkowski", "mahalanobis", "canberra", "cosine")
FUNCTION_METRIC = "function"
MAX_POWER = 20

DistanceFunction = Callable[[np.ndarray, np.ndarray], float]


def is_centred(metric: str | DistanceFunction | None) -> bool:
    """Return whether features may be centred. Cosine and Canberra depend on the origin."""
    return not (isinstance(metric, str) and metric.strip().lower() in ("cosine", "canberra"))


@dataclass(frozen=True, eq=False)
class Metric:
    """A fitted metric. Kernels compute its cost, which is the distance raised to `power`."""

    name: str
    power: float = 2.0
    matrix: np.ndarray | None = None  # Mahalanobis: lower triangular, gives unit covariance
    function: DistanceFunction | None = None

    @classmethod
    def from_option(
        cls, metric: str | DistanceFunction, p: float = 2, matrix: np.ndarray | None = None
    ) -> "Metric":
        if callable(metric):
            return cls(FUNCTION_METRIC, 1.0, function=metric)
        power = {"manhattan": 1, "canberra": 1, "minkowski": p}.get(metric, 2)
        return cls(metric, float(power), matrix)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and self._get_key() == other._get_key()

    def __hash__(self) -> int:
        return hash(self._get_key())

    def _get_key(self) -> tuple[Any, ...]:
        matrix = None if self.matrix is None else self.matrix.tobytes()
        return self.name, self.power, matrix, self.function

    @property
    def cost_term(self) -> tuple[Constant, Constant | float]:
        """The kernel function that adds one feature's cost, and its power argument."""
        if self.name == "canberra":
            return Constant("add_canberra_term"), 1.0
        if self.power in (1, 2):
            name = "add_absolute_term" if self.power == 1 else "add_squared_term"
            return Constant(name), self.power
        if (2 * self.power).is_integer():
            return Constant("add_half_integer_power_term"), Constant(int(2 * self.power))
        return Constant("add_power_term"), self.power

    def embed(self, planes: np.ndarray) -> np.ndarray:
        """Transform (features, points) so that cosine and Mahalanobis distances are Euclidean."""
        if self.matrix is not None:
            return self.matrix @ planes
        if self.name == "cosine":
            norms = np.sqrt(np.einsum("fp,fp->p", planes, planes, dtype=np.float64))
            return planes / np.where(norms > 0, norms, 1)
        return planes

    def to_json(self) -> dict[str, Any]:
        if self.function:
            raise OptionError(
                "A model whose metric is a Python function cannot be saved. "
                f"Use one of {', '.join(METRICS)}."
            )
        if self.matrix is not None:
            return {"name": self.name, "matrix": self.matrix.tolist()}
        if self.name == "minkowski":
            return {"name": self.name, "p": self.power}
        return {"name": self.name}

    @classmethod
    def from_json(cls, data: Any, feature_count: int) -> "Metric":
        name = data.get("name") if isinstance(data, dict) else None
        if name not in METRICS:
            raise ModelError(f"the metric is {name!r}; expected one of {', '.join(METRICS)}")
        if name == "mahalanobis":
            return cls.from_option(name, matrix=_parse_matrix(data.get("matrix"), feature_count))
        p = data.get("p") if name == "minkowski" else 2
        if not isinstance(p, int | float) or not 1 <= p <= MAX_POWER:
            raise ModelError(
                f"the Minkowski power is {p!r}; expected a number from 1 to {MAX_POWER}"
            )
        return cls.from_option(name, p)


EUCLIDEAN = Metric("euclidean")


def compute_whitening_matrix(planes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Compute the Mahalanobis matrix. Constant and repeated features add no distance."""
    covariance = np.atleast_2d(np.cov(planes, aweights=weights, bias=True))
    deviations = np.where(np.ptp(planes, axis=1) > 0, np.sqrt(np.diag(covariance)), 1)
    correlation = covariance / np.outer(deviations, deviations) + 1e-9 * np.eye(len(planes))
    correlation[np.diag_indices(len(planes))] = 1 + 1e-9
    return np.tril(np.linalg.inv(np.linalg.cholesky(correlation))) / deviations


def _parse_matrix(rows: Any, feature_count: int) -> np.ndarray:
    try:
        matrix = np.array(rows, np.float64)
    except (TypeError, ValueError, OverflowError):
        matrix = np.empty(0)
    if (
        matrix.shape != (feature_count,) * 2
        or not np.isfinite(matrix).all()
        or np.triu(matrix, 1).any()
    ):
        raise ModelError(
            f"the Mahalanobis matrix is invalid; expected {feature_count} x {feature_count}, "
            "finite and lower triangular"
        )
    return matrix
