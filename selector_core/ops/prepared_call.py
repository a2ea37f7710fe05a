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
        self._allocate = placed[self.first].kind.allocate
        self._given = []
        for name, (kind, _, form) in placed.items():
            if tensor := tensors.get(name):
                lead = 0 if form.desc else tensor.offset * tensor.dtype.size  # the bytes before its first element
                cast = None if form.dtype == tensor.dtype.numpy else tensor.dtype.numpy
                self._given.append((name, kind.buffer, lead, cast))
        self._new = []
        for name, form in results.items():
            nbytes = tensors[name].span.stop * tensors[name].dtype.size
            has_gaps = form.desc is not None and nbytes > form.desc.nbytes
            self._new.append((name, nbytes, form.shape, form.strides, form.dtype, has_gaps))

    def __call__(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        """The new outputs, for arrays that are placed on the device."""
        device, buffers, results = self.device, self._kept.copy(), {}
        for name, locate, lead, cast in self._given:
            buffer = locate(arrays[name] if cast is None else arrays[name].astype(cast, order="C"), device)
            buffers[name] = (buffer[0], buffer[1] - lead) if lead else buffer
        for name, nbytes, shape, strides, dtype, has_gaps in self._new:
            results[name], buffers[name] = self._allocate(arrays[self.first], device, nbytes, shape, strides, dtype)
            if has_gaps:
                device.write(buffers[name], np.zeros(nbytes, np.uint8))
        if self._executable:
            self._executable.run(buffers)
        elif self.report.candidates:
            self.report.winner  # noqa: B018 - raises with each kernel's reason
        return results
