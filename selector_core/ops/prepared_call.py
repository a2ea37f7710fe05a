"""All that stays the same between calls on arrays of the same form."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..report import Report
from ..runtime import Buffer, Device
from ..runtime.executable import Executable
from .arrangement import Form
from .operands import Placed


class PreparedCall:
    """`results` has the forms of the outputs to allocate, and `kept` a layer's parameters and packed weights."""

    def __init__(
        self,
        report: Report,
        executable: Executable | None,
        device: Device,
        placed: Mapping[str, Placed],
        results: Mapping[str, Form],
        kept: dict[str, Buffer],
    ) -> None:
        self.report, self.results, self.device = report, results, device
        self._executable, self._kept = executable, kept
        tensors = report.params.tensors
        self.first = next(iter(placed))  # the input whose array type the results take
        self._kind = placed[self.first].kind
        self._given = []
        for name, (kind, _, form) in placed.items():
            if tensor := tensors.get(name):
                # The bytes from the start of the problem's buffer to the array's first element.
                lead = (tensor.offset - (form.desc.offset if form.desc else 0)) * tensor.dtype.size
                cast = None if form.dtype == tensor.dtype.numpy else tensor.dtype.numpy
                self._given.append((name, kind, lead, cast))
        self._new = []
        for name, form in results.items():
            nbytes = tensors[name].span.stop * tensors[name].dtype.size
            has_gaps = form.desc is not None and nbytes > form.desc.nbytes
            self._new.append((name, nbytes, form.shape, form.strides, form.dtype, has_gaps))

    def __call__(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        """The new outputs, for arrays that are placed on the device."""
        device, buffers, results = self.device, self._kept.copy(), {}
        for name, kind, lead, cast in self._given:
            buffer = kind.buffer(arrays[name] if cast is None else kind.cast(arrays[name], cast), device)
            buffers[name] = (buffer[0], buffer[1] - lead) if lead else buffer
        like = arrays[self.first]
        for name, nbytes, shape, strides, dtype, has_gaps in self._new:
            results[name], buffers[name] = self._kind.allocate(like, device, nbytes, shape, strides, dtype)
            if has_gaps:
                device.write(buffers[name], np.zeros(nbytes, np.uint8))
        if self._executable:
            self._executable.run(buffers)
            if not device.shares_host_memory:
                self._note_launches(arrays, results)
        return results

    def _note_launches(self, arrays: Mapping[str, Any], results: Mapping[str, Any]) -> None:
        for name, kind, _, _ in self._given:
            kind.launched(arrays[name], self.device, is_written=name == "output")
        for result in results.values():
            self._kind.launched(result, self.device, is_written=True)
