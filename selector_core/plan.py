"""Plans: what to compile and launch for one problem, as plain data."""

import functools
import importlib.resources
import math
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from .tensors import TensorDesc

if TYPE_CHECKING:
    from .params import Params

# A buffer that every plan may name: one int, zero before each launch, which the launch must leave zero.
JOB_COUNTER = "job_counter"


@dataclass(frozen=True)
class Source:
    """OpenCL C text. It may `#include` the shared headers by name."""

    name: str
    text: str = field(repr=False)


@functools.cache
def read_source(package: str, name: str) -> Source:
    return Source(name, importlib.resources.files(package).joinpath(name).read_text(encoding="utf-8"))


def c_literal(value: np.generic) -> str:
    """A NumPy number as OpenCL C, exactly and in the same precision."""
    number = value.item()
    if not isinstance(number, float):
        return f"({number + 1} - 1)" if number == -(2**31) else str(number)
    if not math.isfinite(number):
        return "NAN" if math.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"
    return f"{value}f" if value.dtype == np.float32 else repr(number)


@dataclass(frozen=True)
class Operand:
    """A named buffer, which the program sees as a `Tensor`."""

    buffer: str
    tensor: TensorDesc


@dataclass(frozen=True)
class Pointer:
    """A named buffer, which the program sees as `global c_type*`."""

    buffer: str
    c_type: str


# In the program an int is a long, a float a float, and a tuple an `Axes` whose last value is x.
type Argument = int | float | tuple[int, ...] | Operand | Pointer
# A str is source text. Numbers become exact literals: a float in float32, a NumPy number in its own type.
type Constant = bool | int | float | str | np.generic


@dataclass(frozen=True)
class Launch:
    """One run of one `kernel` function.

    Constants are macros, so new values mean a new compile; arguments are the fields of `Args`, and
    change freely. Work sizes are in OpenCL's order: the first is `get_global_size(0)`.
    """

    source: Source
    entry: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None
    constants: Mapping[str, Constant] = field(default_factory=dict)
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    kernel: str = ""  # the plugin that planned it, filled in by selection

    def __post_init__(self) -> None:
        if not isinstance(self.source, Source):
            raise TypeError(f"source is a {type(self.source).__name__}; expected a Source, as read_source gives")
        for name in "global_size", "local_size":
            if (sizes := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(map(operator.index, sizes)))

    def renamed(self, buffers: Mapping[str, str]) -> Launch:
        arguments = {
            name: replace(value, buffer=buffers.get(value.buffer, value.buffer))
            if isinstance(value, Operand | Pointer)
            else value
            for name, value in self.arguments.items()
        }
        return replace(self, arguments=arguments)


@dataclass(frozen=True)
class Delegate:
    """A step that is a problem of its own, left to the best kernel for it.

    Its tensors are the plan's buffers of the same names, except those that `buffers` maps to others.
    """

    params: Params
    buffers: Mapping[str, str] = field(default_factory=dict)

    def renamed(self, buffers: Mapping[str, str]) -> Delegate:
        bound = {name: self.buffers.get(name, name) for name in self.params.tensors}
        return replace(self, buffers={name: buffers.get(buffer, buffer) for name, buffer in bound.items()})


@dataclass(frozen=True)
class Plan:
    """The steps of every call, and the buffers that they use beside the problem's own tensors."""

    steps: Sequence[Launch | Delegate]
    scratch: Mapping[str, int] = field(default_factory=dict)  # bytes that last for one call
    cleared: Collection[str] = ()  # the scratch buffers that must start as zeros
    tables: Mapping[str, np.ndarray] = field(default_factory=dict)  # read-only data from the planner
    packing: Sequence[Launch] = ()  # runs once for a set of weights, and fills `packed`
    packed: Mapping[str, int] = field(default_factory=dict)  # bytes that last as long as the weights

    def __post_init__(self) -> None:
        for name, nbytes in {**self.scratch, **self.packed}.items():
            if not isinstance(nbytes, int | np.integer) or nbytes < 0:
                raise TypeError(f"the buffer {name!r} has size {nbytes!r}; expected a whole number of bytes")
        for name, table in self.tables.items():
            if not isinstance(table, np.ndarray):
                raise TypeError(f"the table {name!r} is a {type(table).__name__}; expected a NumPy array")
        if unknown := set(self.cleared) - set(self.scratch):
            raise ValueError(f"cleared names {sorted(unknown)}; expected only scratch buffers")

    @property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]

    def __add__(self, later: Plan) -> Plan:
        """This plan and then `later`. Buffers of the same name are the same buffer."""
        return Plan(
            [*self.steps, *later.steps],
            {**self.scratch, **later.scratch},
            [*self.cleared, *later.cleared],
            {**self.tables, **later.tables},
            [*self.packing, *later.packing],
            {**self.packed, **later.packed},
        )

    def packing_every_call(self) -> Plan:
        """The plan for weights that are used once."""
        return Plan([*self.packing, *self.steps], {**self.scratch, **self.packed}, self.cleared, self.tables)

    def nested(self, prefix: str, buffers: Mapping[str, str]) -> Plan:
        """This plan as part of another: its own buffers get a prefix, and `buffers` renames the rest."""
        names = {**buffers, **{name: prefix + name for name in [*self.scratch, *self.tables, *self.packed]}}
        return Plan(
            [launch.renamed(names) for launch in self.launches],
            {names[name]: size for name, size in self.scratch.items()},
            [names[name] for name in self.cleared],
            {names[name]: table for name, table in self.tables.items()},
            [launch.renamed(names) for launch in self.packing],
            {names[name]: size for name, size in self.packed.items()},
        )
