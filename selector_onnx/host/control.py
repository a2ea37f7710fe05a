"""Loop. onnx's reference joins its scan outputs along the wrong axis, and never starts without a condition."""

import itertools
from typing import Any

import numpy as np
from onnx.reference.ops import op_loop

from ..signature import TensorSpec


class Loop(op_loop.Loop):  # type: ignore[misc]
    op_domain = ""

    def _run(self, count: Any = None, goes_on: Any = None, *carried: Any, context: Any = None, **settings: Any) -> Any:
        has_condition, steps, kept = goes_on is not None, [], len(carried)
        goes_on = goes_on if has_condition else np.array(True)
        for iteration in itertools.count() if count is None else range(count.item()):
            if has_condition and not goes_on:
                break
            own = zip(self.body.input_names, (np.array(iteration, np.int64), goes_on, *carried), strict=True)
            goes_on, *results = self._run_body({**(context or {}), **dict(own)}, attributes=settings.get("attributes"))
            carried = tuple(results[:kept])
            steps.append(results[kept:])
        if steps:
            return *carried, *map(np.stack, zip(*steps, strict=True))
        return *carried, *(_none_of(TensorSpec.of(each)) for each in self.body.output_types[1 + kept :])


def _none_of(spec: TensorSpec) -> np.ndarray:
    return np.empty((0, *(size if isinstance(size, int) else 0 for size in spec.shape or ())), spec.dtype)
