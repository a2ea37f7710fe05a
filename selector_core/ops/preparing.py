"""From a problem to a compiled plan: selection, with a second try when a plugin does not compile."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping

from ..params import Params
from ..report import Report
from ..runtime import BuildError, Device
from ..runtime.executable import Executable
from ..runtime.program import Program, assemble
from ..selection import Options, Selector
from ..tuning.lookup import tuned_candidate

type Prepared = tuple[Report, Executable | None]  # with no executable if no kernel accepts, or the outputs are empty


def prepare(
    params: Params, device: Device, options: Options, failed: Mapping[str, Exception] | None = None
) -> Prepared:
    return _compiled(_select(params, device, options, failed or {}), device, options, failed or {})


def prepare_all(problems: Iterable[tuple[Params, Options]], device: Device) -> dict[tuple[Params, Options], Prepared]:
    """Quicker than one at a time, as compiling goes on beside selection, and on several cores."""
    from ..runtime.compiling_ahead import compile_ahead  # threads and processes, which would slow our own import

    reports: dict[tuple[Params, Options], Report] = {}

    def programs() -> Iterator[Program]:
        for params, options in dict.fromkeys(problems):
            report = reports[params, options] = _select(params, device, options, {})
            for launch in [*report.winner.plan.packing, *report.winner.plan.launches] if report.chosen else []:
                with contextlib.suppress(Exception):  # Executable reports a plugin's mistakes
                    yield assemble(launch, device.info, device.shares_host_memory)

    compile_ahead(device, programs())
    return {(params, options): _compiled(report, device, options, {}) for (params, options), report in reports.items()}


def _select(params: Params, device: Device, options: Options, failed: Mapping[str, Exception]) -> Report:
    if not any(tensor.size for tensor in params.outputs.values()):
        return Report(params, device.info, None, ())
    device.check_fits(params)
    return Selector(device.info, options, tuned=tuned_candidate, failed=failed).select(params)


def _compiled(report: Report, device: Device, options: Options, failed: Mapping[str, Exception]) -> Prepared:
    params = report.params
    while report.chosen is not None:
        try:
            return report, Executable(report.winner.plan, device, params.parameters, params.tensors)
        except BuildError as error:
            failed = {**failed, error.kernel: error}
            report = _select(params, device, options, failed)
    return report, None
