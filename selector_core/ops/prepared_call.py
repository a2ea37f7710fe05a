"""All that stays the same between calls on arrays of the same form."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..runtime import Buffer, Device
from ..runtime.forking import check_not_forked
from ..tensors import TensorDesc
from .arrangement import Form
from .kept import Kept
from .operands import Placed, hand_back
from .tensor import Tensor

type Run = Callable[[Mapping[str, Buffer]], None]


class PreparedCall:
    """`results` has the forms of the outputs to allocate, and `kept` a layer's parameters and packed weights."""

    def __init__(
        self,
        tensors: Mapping[str, TensorDesc],
        device: Device,
        placed: Mapping[str, Placed],
        results: Mapping[str, Form],
        kept: Kept | None = None,
    ) -> None:
        self.device, self._results, self._kept = device, results, kept or Kept({})
        self._first = next(iter(placed))  # the input whose array type the results take
        self._kind = placed[self._first].kind
        self._given = []
        for name, (kind, _, form) in placed.items():
            if tensor := tensors.get(name):
                # The bytes from the start of the problem's buffer to the array's first element.
                lead = (tensor.offset - (form.desc.offset if form.desc else 0)) * tensor.dtype.size
                cast = None if form.dtype == tensor.dtype.numpy else tensor.dtype.numpy
                self._given.append((name, kind, lead, cast))
        self._new = []
        for name, form in results.items():
            nbytes = tensors[name].buffer_bytes
            has_gaps = form.desc is not None and nbytes > form.desc.nbytes
            self._new.append((name, nbytes, form.shape, form.strides, form.dtype, has_gaps))

    def __call__(self, arrays: Mapping[str, Any], run: Run | None) -> dict[str, Any]:
        """The new outputs, for arrays that are placed on the device."""
        check_not_forked()
        device, buffers, results = self.device, self._kept.buffers.copy(), {}
        for name, kind, lead, cast in self._given:
            buffer = kind.buffer(arrays[name] if cast is None else kind.cast(arrays[name], cast), device)
            buffers[name] = (buffer[0], buffer[1] - lead) if lead else buffer
        like = arrays[self._first]
        for name, nbytes, shape, strides, dtype, has_gaps in self._new:
            results[name], buffers[name] = self._kind.allocate(like, device, nbytes, shape, strides, dtype)
            if has_gaps:
                device.write(buffers[name], np.zeros(nbytes, np.uint8))
        if run:
            run(buffers)
            if not device.shares_host_memory:
                self._note_launches(arrays, results)
        return results

    def handed_back(
        self, made: Mapping[str, Any], placed: Mapping[str, Placed], given: Mapping[str, Any]
    ) -> dict[str, Any]:
        """A call's outputs, as the type of array that the caller gave first."""
        results, like, first = {}, given[self._first], placed[self._first]
        for name, form in self._results.items():
            result = made[name] if first.array is like else hand_back(made[name], first.kind, like)
            results[name] = Tensor._over(result, form.desc) if form.desc else result
        return results

    def _note_launches(self, arrays: Mapping[str, Any], results: Mapping[str, Any]) -> None:
        for name, kind, _, _ in self._given:
            kind.launched(arrays[name], self.device, is_written=name == "output")
        for result in results.values():
            self._kind.launched(result, self.device, is_written=True)
