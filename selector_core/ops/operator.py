"""Running one operation, with fixed settings, on whatever arrays it is given."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..params import Params
from ..report import Report
from ..runtime import Buffer, BuildError, Device
from ..runtime.devices import default_device, find_device
from ..runtime.executable import Executable
from ..selection import Options
from ..tuning.tuner import TuningResult, tune
from . import operands
from .arrangement import Form
from .preparing import prepare
from .tensor import Tensor

_KEPT_SHAPES = 256
_KEPT_PACKINGS = 8  # each can be several times the size of the weights


class Settings(Hashable, Protocol):
    """An operation's arguments, apart from the arrays."""

    def describe(self, forms: Mapping[str, Form]) -> tuple[Params, Mapping[str, Form]]:
        """The problem for arrays of these forms, and the forms of the outputs that must be allocated."""


@dataclass(frozen=True)
class _Prepared:
    """All that stays the same between calls on arrays of the same form."""

    report: Report
    executable: Executable | None
    first: str  # the input whose array type the results take
    given: tuple[tuple[str, int, np.dtype[Any] | None], ...]  # name, bytes before its first element, a cast
    results: tuple[tuple[str, int, Form], ...]  # name, bytes, form
    kept: dict[str, Buffer]  # a layer's parameters and packed weights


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
        self._prepared: dict[Hashable, _Prepared] = {}
        # The weights on each device, as they are and packed, which many forms can share.
        self._uploaded: dict[Hashable, Buffer] = {}
        self._packed: dict[Hashable, dict[str, Buffer]] = {}
        self._failed: dict[str, Exception] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy selects and compiles for itself, as programs and queues do not pickle."""
        return Operator, (self._settings, self._options, self._device and self._device.label, self._parameters)

    def __call__(self, inputs: Mapping[str, Any], out: Any = None) -> dict[str, Any]:
        """The outputs by name. The first input sets their array type; `out` receives the one named "output"."""
        device, placed, prepared = self._look_up(inputs, out)
        if prepared.executable is None and prepared.report.candidates:
            prepared.report.winner  # noqa: B018 - raises with each kernel's reason
        if out is not None and (aliases := operands.overlapping(placed, "output")):
            return self({**inputs, **{name: operands.copy(inputs[name]) for name in aliases}}, out)

        buffers = prepared.kept.copy()
        for name, lead, cast in prepared.given:
            kind, array, _ = placed[name]
            memory, position = kind.buffer(array if cast is None else array.astype(cast, order="C"), device)
            buffers[name] = memory, position - lead
        like, (kind, array, _) = inputs[prepared.first], placed[prepared.first]
        results = {}
        for name, nbytes, (shape, strides, dtype, desc) in prepared.results:
            results[name], buffers[name] = kind.allocate(array, device, nbytes, shape, strides, dtype)
            if desc and nbytes > desc.nbytes:
                device.write(buffers[name], np.zeros(nbytes, np.uint8))

        if prepared.executable:
            try:
                prepared.executable.run(buffers)
            except BuildError as error:  # the device refused a plugin's launch
                self._failed[error.kernel] = error
                self._forget()
                return self(inputs, out)

        for name, _, form in prepared.results:
            if array is not like:
                results[name] = operands.hand_back(results[name], kind, like)
            if form.desc:
                results[name] = Tensor.over(results[name], form.desc)
        if out is not None:
            operands.write_back(placed["output"], device, buffers["output"], out)
            results["output"] = out
        return results

    def explain(self, inputs: Mapping[str, Any], out: Any = None) -> Report:
        return self._look_up(inputs, out)[2].report

    def tune(self, inputs: Mapping[str, Any], out: Any, budget: float, progress: bool) -> TuningResult:
        device, _, prepared = self._look_up(inputs, out)
        if not prepared.report.candidates:
            raise ValueError("the batch is empty; expected something to time")
        result = tune(prepared.report.params, device, self._options, budget, progress)
        self._forget()
        forget_shared_operators()
        return result

    def _look_up(self, inputs: Mapping[str, Any], out: Any) -> tuple[Device, dict[str, operands.Placed], _Prepared]:
        device, placed, key = self._device, {}, list[Hashable]()
        for name, value in inputs.items():
            device = device or operands.home(value) or default_device()
            placed[name] = operand = operands.place(value, name, device)
            key += name, operand[2]
        assert device is not None
        if out is not None:
            placed["output"] = operand = operands.place_output(out, device)
            key.append(operand[2])
        prepared = self._prepared.get((device, *key))
        if prepared is None:
            with self._lock:
                prepared = self._prepare({name: Form(*form) for name, (_, _, form) in placed.items()}, device)
                if len(self._prepared) >= _KEPT_SHAPES:
                    del self._prepared[next(iter(self._prepared))]
                self._prepared[device, *key] = prepared
        return device, placed, prepared

    def _prepare(self, forms: Mapping[str, Form], device: Device) -> _Prepared:
        kept_forms = {name: Form(a.shape, a.strides, a.dtype) for name, a in self._parameters.items()}
        params, results = self._settings.describe({**forms, **kept_forms})
        report, executable = prepare(params, device, self._options, self._failed)
        given = []
        for name, tensor in params.tensors.items():
            if form := forms.get(name):
                lead = 0 if form.desc else tensor.offset * tensor.dtype.size
                given.append((name, lead, None if form.dtype == tensor.dtype.numpy else tensor.dtype.numpy))
        sizes = {name: tensor.span.stop * tensor.dtype.size for name, tensor in params.outputs.items()}
        to_allocate = tuple((name, sizes[name], form) for name, form in results.items())
        kept = self._keep(params, executable) if executable and self._parameters else {}
        return _Prepared(report, executable, next(iter(forms)), tuple(given), to_allocate, kept)

    def _keep(self, params: Params, executable: Executable) -> dict[str, Buffer]:
        device, buffers = executable.device, {}
        for name, tensor in params.parameters.items():
            if (device, name, tensor.dtype) not in self._uploaded:
                kind, array, _ = operands.place(
                    self._parameters[name].astype(tensor.dtype.numpy, copy=False), name, device
                )
                self._uploaded[device, name, tensor.dtype] = kind.buffer(array, device)
            buffers[name] = self._uploaded[device, name, tensor.dtype]
        key = device, executable.packing_key
        if key not in self._packed:
            if len(self._packed) >= _KEPT_PACKINGS:
                self._forget()
            self._packed[key] = executable.pack(buffers)
        return buffers | self._packed[key]

    def _forget(self) -> None:
        self._prepared, self._packed = {}, {}


_KEPT_OPERATORS = 256
_operators: dict[Hashable, Operator] = {}


def shared_operator(settings: Settings, options: Options, device: Hashable, alias: Hashable = None) -> Operator:
    """The operator behind all function calls with these settings. It holds no data.

    A caller that can name the settings more cheaply than it can make them gives an `alias`, for `aliased_operator`.
    """
    operator = _operators.get((settings, options, device)) or Operator(settings, options, device)
    if len(_operators) >= _KEPT_OPERATORS:
        forget_shared_operators()
    _operators[settings, options, device] = _operators[alias] = operator
    return operator


def aliased_operator(alias: Hashable) -> Operator | None:
    return None if alias is None else _operators.get(alias)


def forget_shared_operators() -> None:
    _operators.clear()
