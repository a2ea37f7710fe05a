"""From a problem to a compiled plan: selection, with a second try when a plugin does not compile."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..params import Params
from ..report import Report
from ..runtime import BuildError, Device
from ..runtime.executable import Executable
from ..selection import Options, Selector
from ..tuning.lookup import tuned_candidate


def prepare(
    params: Params, device: Device, options: Options, failed: Mapping[str, Exception] | None = None
) -> tuple[Report, Executable | None]:
    """The report, and the winner's executable if there is a winner."""
    if not any(tensor.size for tensor in params.outputs.values()):
        return Report(params, device.info, None, ()), None
    device.check_fits(params)
    selector = Selector(device.info, options, tuned=tuned_candidate, failed=failed or {})
    while True:
        report = selector.select(params)
        if report.chosen is None:
            return report, None
        try:
            return report, Executable(report.winner.plan, device, params.parameters, params.tensors)
        except BuildError as error:
            selector = replace(selector, failed={**selector.failed, error.kernel: error})
