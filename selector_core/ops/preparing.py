"""From a problem to a compiled plan: selection, with a second try when a plugin does not compile."""

from __future__ import annotations

from dataclasses import replace

from ..params import Params
from ..report import Report
from ..runtime import BuildError, Device
from ..runtime.executable import Executable
from ..selection import Options, Selector


def prepare(params: Params, device: Device, options: Options) -> tuple[Report, Executable | None]:
    """The report, and the winner's executable if there is a winner."""
    if not any(tensor.size for tensor in params.outputs.values()):
        return Report(params, device.info, None, ()), None
    for name, tensor in params.outputs.items():
        if tensor.nbytes > device.info.max_allocation_bytes:
            limit = f"{device.info.name} allows {device.info.max_allocation_bytes}"
            raise ValueError(f"the {name} of shape {tensor.shape} takes {tensor.nbytes} bytes; {limit}")
    selector = Selector(device.info, options)
    while True:
        report = selector.select(params)
        if report.chosen is None:
            return report, None
        try:
            return report, Executable(report.winner.plan, device, params.parameters, params.tensors)
        except BuildError as error:
            selector = replace(selector, failed={**selector.failed, error.kernel: error})
