"""The conformance suite: cases from a kernel's own claims, run in a process that may crash."""

import faulthandler
import functools
import itertools
import shlex
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..kernel import Kernel, Variant
from ..key import DeviceFeature, member_names
from ..params import Params
from ..registry import PluginWarning, installed
from ..runtime import BuildError, Device
from ..runtime.devices import find_device
from ..selection import Selector, ranked_variants, refusal
from .cases import Case, CaseMaker, claims
from .operation import Operation
from .trial import Fault, Trial

_CASE_SECONDS = 120
_SHRINKING_SECONDS = 40


@dataclass(frozen=True)
class Failure:
    fault: str
    problem: str = ""  # the smallest that was found to fail
    variant: Variant | None = None


@dataclass(frozen=True)
class Outcome:
    kernel: str
    cases: int
    failure: Failure | None
    untried: tuple[str, ...] = ()  # claims of its key that no case which it accepted used
    skipped: str = ""  # why it could not be run

    @property
    def passed(self) -> bool:
        return self.failure is None and not self.skipped

    def __str__(self) -> str:
        if self.skipped:
            return f"{self.kernel} was not checked: {self.skipped}"
        if self.failure is None:
            note = f"\nIt accepted no case with: {', '.join(self.untried)}" if self.untried else ""
            return f"{self.kernel} passed {self.cases} cases{note}"
        lines = [f"{self.kernel} FAILED: it {self.failure.fault}"]
        if self.failure.variant:
            lines.append(f"Variant: {dict(self.failure.variant)}")
        if self.failure.problem:
            lines.append(f"kernel-selector check {self.kernel} --problem {shlex.quote(self.failure.problem)}")
        return "\n".join(lines)


def assert_conforms(kernel: str | Kernel, **options: Any) -> None:
    """`check` for a pytest test, which it skips if the device cannot run the kernel."""
    __tracebackhide__ = True
    outcome = check(kernel, **options)
    if outcome.skipped:
        from unittest import SkipTest

        raise SkipTest(str(outcome))
    if not outcome.passed:
        raise AssertionError(str(outcome))


def check(
    kernel: str | Kernel,
    *,
    problems: Sequence[str] = (),
    device: str | None = None,
    seed: int = 0,
    extra_forms: int = 6,
    sizes: int = 5,
    on_case: Callable[[], object] = lambda: None,
) -> Outcome:
    """Hold a kernel, installed or not, to the accuracy contract and to its buffers.

    Args:
        problems: lines to check in every variant, instead of the derived cases.
        seed, extra_forms: which problems are drawn, and how many forms beyond those that cover the key.
        sizes: how many problems of each form.
    """
    registry = installed()
    if isinstance(kernel, str):
        name = registry.spelling(kernel)
        if name not in registry.kernels and (broken := [plugin for plugin in registry.broken if plugin.name == name]):
            return Outcome(name, 0, Failure(f"is {broken[0]}"))
        kernel = registry.kernel(name)
    operation = registry.operation(kernel.operation)
    info = _device_for(kernel, device).info
    if lacking := member_names({*kernel.key.device_features} - {*info.features}):
        return Outcome(kernel.name, 0, None, skipped=f"it needs {', '.join(lacking)}, which {info.name} lacks")
    maker = CaseMaker(kernel, operation, info, seed)
    cases: Iterable[Case] = [case for line in problems or kernel.examples for case in maker.given(registry.parse(line))]
    if not problems:
        cases = itertools.chain(cases, maker.cases(extra_forms, sizes))

    count, covered = 0, set[str]()
    with _Sandbox(kernel, operation, device) as sandbox:
        for count, case in enumerate(cases, 1):
            if fault := sandbox.fault(case):
                return Outcome(kernel.name, count, _shrunk(case, fault, maker, sandbox))
            covered |= claims(case.params.required_key())
            on_case()
    if count == 0:
        return Outcome(kernel.name, 0, Failure("accepted no case; list problems that it takes in its `examples`"))
    return Outcome(kernel.name, count, None, () if problems else tuple(sorted(maker.untried - covered)))


def _device_for(kernel: Kernel, name: str | None) -> Device:
    device = find_device(name)
    return device.as_gpu() if device.info.is_cpu and DeviceFeature.GPU in kernel.key.device_features else device


def _shrunk(case: Case, fault: str, maker: CaseMaker, sandbox: _Sandbox) -> Failure:
    deadline, tried = time.monotonic() + _SHRINKING_SECONDS, {case.params}
    is_shrinking = True
    while is_shrinking and case.draws:
        is_shrinking = False
        for draws in case.draws.simpler():
            smaller = maker.case_from(draws, case.variant)
            if smaller is None or smaller.params in tried or time.monotonic() > deadline:
                continue
            tried.add(smaller.params)
            if its_fault := sandbox.fault(smaller):
                case, fault, is_shrinking = smaller, its_fault, True
                break
    return Failure(fault, str(case.params), case.variant)


class _Sandbox:
    """Runs cases in another process, and starts a new one after a crash."""

    def __init__(self, kernel: Kernel, operation: Operation, device: str | None) -> None:
        self._judge = functools.partial(_judge, kernel, operation, device)
        self._pool: Any = None
        self._earlier_threads = set(threading.enumerate())

    def fault(self, case: Case) -> str | None:
        import loky

        self._pool = self._pool or loky.ProcessPoolExecutor(1, initializer=_silence_worker)
        try:
            with warnings.catch_warnings():
                # loky replaces a worker that has grown, as one does with each program that it compiles.
                warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while some jobs")
                return self._pool.submit(self._judge, case.params, case.variant).result(_CASE_SECONDS)
        except loky.process_executor.TerminatedWorkerError:
            fault = "crashes: it reads or writes outside its buffers, or takes them to be aligned"
        except TimeoutError:
            fault = f"does not finish within {_CASE_SECONDS} s"
        self.__exit__()
        return fault

    def __enter__(self) -> _Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        self._pool = None
        # loky leaves a thread to free its semaphores. If the process ended first, it would warn of a leak.
        for thread in set(threading.enumerate()) - self._earlier_threads:
            if thread.name == "QueueFeederThread":
                thread.join(timeout=1)


def _silence_worker() -> None:
    """The checking process reports crashes, and has already warned of broken plugins."""
    faulthandler.disable()
    warnings.simplefilter("ignore", PluginWarning)


def _judge(
    kernel: Kernel, operation: Operation, device_name: str | None, params: Params, variant: Variant
) -> str | None:
    device = _device_for(kernel, device_name)
    try:
        refusal(kernel, params, device.info)
        ranked_variants(kernel, params, device.info)
        trial = Trial(params, Selector(device.info).candidate(kernel, params, variant).plan, device)
    except BuildError as error:
        return f"does not build: {error}"
    except Exception:
        import traceback

        return f"raises:\n{traceback.format_exc()}"
    return _first_fault(trial, operation, params)


def _first_fault(trial: Trial, operation: Operation, params: Params) -> str | None:
    for kind in operation.data_kinds(params):
        data = operation.data(params, kind)
        try:
            trial.judge(data, operation.reference(params, data, kind))
            trial.run_fenced(data)
        except Fault as fault:
            return f"{fault}, on {kind} data"
        except BuildError as error:
            return f"does not launch: {error}"
    return None
