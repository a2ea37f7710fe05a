"""What an output may hold under the accuracy contract."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..tensors import DType

# Where an activation has its minimum: ReLU-like ones, hard-swish, SiLU and GELU.
_TURNING_POINTS = 0, -1.5, -1.278464542761074, -0.7517915246935645


def epsilon_ratio(real: DType) -> float:
    """What the contract's float32 figures are multiplied by for arithmetic in this type."""
    return 2.0**-29 if real is DType.F64 else 1.0


def error_share(terms: int, real: DType) -> float:
    """The part of its bound by which the contract lets a sum of products be off."""
    return max(1e-4, terms * 2.0**-24) * epsilon_ratio(real)


def stored_as(values: np.ndarray, dtype: DType) -> np.ndarray:
    """Rounded to even and saturated, as a kernel's store does. As an integer, NaN is 0."""
    with np.errstate(over="ignore"):
        if dtype.is_float:
            return values.astype(dtype.numpy)
        limits = np.iinfo(dtype.numpy)
        return np.rint(np.nan_to_num(values.astype(np.float64))).clip(limits.min, limits.max).astype(dtype.numpy)


@dataclass(frozen=True)
class Expected:
    """Each element's exact value, and the interval that a result may lie in."""

    exact: np.ndarray
    low: np.ndarray
    high: np.ndarray
    largest_norm: float = np.inf  # of the whole error

    @classmethod
    def exactly(cls, values: np.ndarray) -> Expected:
        return cls(values, values, values)

    @classmethod
    def within(cls, exact: np.ndarray, tolerance: np.ndarray | float, largest_norm: float = np.inf) -> Expected:
        """NaN and infinity must come out as they are, whatever the tolerance."""
        with np.errstate(over="ignore"):
            margin = np.where(np.isfinite(exact), tolerance, 0)
            return cls(exact, exact - margin, exact + margin, largest_norm)

    def through(self, function: Callable[[np.ndarray], np.ndarray], real: DType) -> Expected:
        """After a continuous function with a slope of about 1 at most, which may add a few ulp."""
        turns = [np.clip(point, self.low, self.high) for point in _TURNING_POINTS]
        exact, *others = map(function, (self.exact, self.low, self.high, *turns))
        limits = np.finfo(real.numpy)
        with np.errstate(invalid="ignore"):
            ulps = 16 * limits.eps * np.abs(exact) + 4 * limits.eps * np.abs(self.exact) + limits.smallest_normal
        ulps = np.nan_to_num(ulps, posinf=16 * limits.eps)
        low, high = np.minimum.reduce([exact, *others]), np.maximum.reduce([exact, *others])
        return Expected(exact, low - ulps, high + ulps, self.largest_norm)

    def mismatch(self, got: np.ndarray) -> str | None:
        """How a result breaks the contract, or None if it does not."""
        dtype = DType.of(got.dtype)
        exact, low, high = (stored_as(values, dtype) for values in (self.exact, self.low, self.high))
        wrong = ~(((low <= got) & (got <= high)) | (np.isnan(got) & np.isnan(exact)))
        if wrong.any():
            at = tuple(map(int, np.argwhere(wrong)[0]))
            allowed = f" (from {low[at]} to {high[at]})" if low[at] < high[at] else ""
            return f"{wrong.sum()} of {got.size} are wrong; at {at} it is {got[at]}, expected {exact[at]}{allowed}"
        if self.largest_norm < np.inf and (norm := np.linalg.norm(got - self.exact)) > self.largest_norm:
            return f"the error has an L2 norm of {norm:.3g}, above the {self.largest_norm:.3g} that is allowed"
        return None
