"""Running one operation, with fixed settings, on whatever arrays it is given."""

import threading
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..params import Params
from ..report import Report
from ..runtime import BuildError, Device
from ..runtime.devices import default_device, find_device
from ..selection import Options
from ..tuning.tuner import TuningResult, tune
from . import operands
from .arrangement import Form
from .kept import keep
from .prepared_call import PreparedCall, Run
from .preparing import prepare
from .short_cuts import needed_no_converting, remember, signature

_MOST_OPERATORS = 256
_MOST_FORMS = 256
_MOST_PACKINGS = 8  # each can be several times the size of the weights


class Settings(Hashable, Protocol):
    """An operation's arguments, apart from the arrays."""

    def describe(self, forms: Mapping[str, Form]) -> tuple[Params, Mapping[str, Form]]:
        """The problem for arrays of these forms, and the forms of the outputs that must be allocated."""


class _Prepared(NamedTuple):
    report: Report
    call: PreparedCall
    run: Run | None  # None if no kernel accepts, or the outputs are empty


class Operator:
    """Selects, compiles and packs once for each form of the arrays; after that a call only launches.

    `parameters` are the arrays that a layer keeps. Without them they come with each call, and are packed anew.
    """

    def __init__(
        self,
        settings: Settings,
        options: Options,
        device: object,
        parameters: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self._settings, self._options, self._parameters = settings, options, parameters or {}
        self._device = None if device is None else find_device(device)
        self._prepared: dict[Hashable, _Prepared] = {}  # by the device, and the arrays' kinds and forms
        self._short_cuts: dict[Hashable, _Prepared] = {}  # some of those again, by the arrays' signature
        self._packings: set[Hashable] = set()
        self._failed: dict[str, Exception] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy selects and compiles for itself, as programs and queues do not pickle."""
        return Operator, (self._settings, self._options, self._device and self._device.label, self._parameters)

    def __call__(self, inputs: Mapping[str, Any], out: Any = None) -> dict[str, Any]:
        """The outputs by name. The first input sets their array type; `out` receives the one named "output"."""
        key = signature(inputs) if out is None else None
        if prepared := self._short_cuts.get(key):
            return prepared.call(inputs, prepared.run)

        placed, prepared = self._look_up(inputs, out)
        if prepared.report.candidates:
            prepared.report.winner  # noqa: B018 - raises with each kernel's reason if there is none
        params = prepared.report.params
        limited = () if self._parameters else params.limited_parameters  # a layer's are checked once, when kept
        if limited:
            params.check_values({name: operands.to_numpy(inputs[name], name) for name in limited})
        if out is not None and (overlaps := operands.overlapping(placed, "output")):
            return self({**inputs, **{name: operands.copy(inputs[name]) for name in overlaps}}, out)
        try:
            made = prepared.call({name: operand.array for name, operand in placed.items()}, prepared.run)
        except BuildError as error:  # the device refused a plugin's launch
            self._failed[error.kernel] = error
            self._forget()
            return self(inputs, out)

        results = prepared.call.handed_back(made, placed, inputs)
        if out is not None:
            operands.write_back(placed["output"], out)
            return results | {"output": out}
        if key and not limited and needed_no_converting(inputs, placed, made, results):
            remember(self._short_cuts, key, prepared)
        return results

    def explain(self, inputs: Mapping[str, Any], out: Any = None) -> Report:
        return self._look_up(inputs, out)[1].report

    def tune(self, inputs: Mapping[str, Any], out: Any, budget: float, progress: bool) -> TuningResult:
        _, prepared = self._look_up(inputs, out)
        if not prepared.report.candidates:
            raise ValueError("the batch is empty; expected something to time")
        result = tune(prepared.report.params, prepared.call.device, self._options, budget, progress)
        self._forget()
        forget_shared_operators()
        return result

    def _look_up(self, inputs: Mapping[str, Any], out: Any) -> tuple[dict[str, operands.Placed], _Prepared]:
        device = self._device or operands.home(next(iter(inputs.values()))) or default_device()
        placed = {name: operands.place(value, name, device) for name, value in inputs.items()}
        if out is not None:
            placed["output"] = operands.place_output(out, device)
        key = device, *[(name, kind, form) for name, (kind, _, form) in placed.items()]
        prepared = self._prepared.get(key)
        if prepared is None:
            with self._lock:
                if prepared := self._prepared.get(key):  # by another thread, while this one waited
                    return placed, prepared
                prepared = self._prepare(placed, device)
                if len(self._prepared) >= _MOST_FORMS:
                    del self._prepared[next(iter(self._prepared))]
                    self._short_cuts = {}
                self._prepared[key] = prepared
        return placed, prepared

    def _prepare(self, placed: Mapping[str, operands.Placed], device: Device) -> _Prepared:
        forms = {name: operand.form for name, operand in placed.items()}
        forms |= {name: Form(a.shape, a.strides, a.dtype) for name, a in self._parameters.items()}
        params, results = self._settings.describe(forms)
        report, executable = prepare(params, device, self._options, self._failed)
        kept = None
        if executable and self._parameters:
            kept = keep(params, executable, self._parameters)
            if len(self._packings | {(device, executable.packing_key)}) > _MOST_PACKINGS:
                self._forget()
            self._packings.add((device, executable.packing_key))
        call = PreparedCall(params.tensors, device, placed, results, kept)
        return _Prepared(report, call, executable.run if executable else None)

    def _forget(self) -> None:
        self._prepared, self._short_cuts, self._packings = {}, {}, set()


_operators: dict[Hashable, Operator] = {}


def shared_operator(settings: Settings, options: Options, device: Hashable, alias: Hashable = None) -> Operator:
    """The operator behind all function calls with these settings. It holds no data.

    A caller that can name the settings more cheaply than it can make them gives an `alias`, for `aliased_operator`.
    """
    if not isinstance(device, Hashable):
        raise TypeError(f"device is {device!r}; expected one device, or its name")
    operator = _operators.get((settings, options, device)) or Operator(settings, options, device)
    if len(_operators) >= _MOST_OPERATORS:
        forget_shared_operators()
    _operators[settings, options, device] = operator
    if alias is not None:
        _operators[alias] = operator
    return operator


def aliased_operator(alias: Hashable) -> Operator | None:
    return _operators.get(alias)


def forget_shared_operators() -> None:
    _operators.clear()
