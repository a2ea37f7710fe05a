"""Turning a Launch into program text and argument bytes.

The parameter list and the values come from the same named arguments, so that their number, order and
types cannot disagree: mistakes that a driver would let through silently.
"""

import functools
import math
import re
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..device_info import DeviceInfo
from ..plan import Argument, Constant, Launch, Operand, Pointer, Source, c_literal, read_source
from .device import Buffer, Known
from .errors import BuildError

CACHED_PROGRAMS = 128  # in memory, by each runtime. One takes up to 7 MB, or 0.5 if lightened.
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]+"([\w.]+)".*$')
_AXES_BY_RANK = ["", "f", "bf", "bfx", "bfyx", "bfzyx"]


@dataclass(frozen=True)
class Program:
    """A launch, ready for a device.

    Its function takes a pointer for each buffer (unless the device shares the host's memory), then one
    struct of longs: the position in each buffer, followed by `values`.
    """

    text: str
    entry: str
    buffers: tuple[str, ...]
    values: bytes
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    kernel: str  # the plugin that planned it

    def check_parameters(self, count: int, shares_host_memory: bool) -> None:
        """Given too few arguments, a driver would reuse those of the launch before."""
        if count != (1 if shares_host_memory else 1 + len(self.buffers)):
            raise BuildError(f"{self.entry} must be declared as `kernel void {self.entry}(PARAMETERS)`")

    def arguments(
        self, known: Known, shares_host_memory: bool, as_struct: Callable[[bytes], Any]
    ) -> Callable[[Mapping[str, Buffer]], list[Any]]:
        """From a call's buffers to the function's arguments, with as little as possible left for the call."""
        bound = [known.get(name, name) for name in self.buffers]
        loose = [(index, name) for index, name in enumerate(bound) if isinstance(name, str)]
        memories = [None if isinstance(each, str) else each[0] for each in bound]
        positions = [0 if isinstance(each, str) else each[1] for each in bound]
        pack, values = struct.Struct(f"{len(bound)}q{len(self.values)}s").pack, self.values

        def of_call(buffers: Mapping[str, Buffer]) -> list[Any]:
            pointers, offsets = memories.copy(), positions.copy()
            for index, name in loose:
                pointers[index], offsets[index] = buffers[name]
            last = as_struct(pack(*offsets, values))
            return [last] if shares_host_memory else [*pointers, last]

        return of_call if loose else _Fixed(of_call({}), memories).of_call

    def missing_entry(self) -> BuildError:
        return BuildError(f"the program has no kernel function named {self.entry!r}")

    def refused_launch(self) -> BuildError:
        sizes = f"global_size {self.global_size} and local_size {self.local_size}"
        error = BuildError(f"the device refused to launch {self.entry} with {sizes}")
        error.kernel = self.kernel
        return error


class _Fixed(NamedTuple):
    """Arguments that are the very same objects in each call, so that a runtime need not set them again."""

    arguments: list[Any]
    memories: list[Any]  # which keep the addresses valid

    def of_call(self, buffers: Mapping[str, Buffer]) -> list[Any]:
        return self.arguments


def assemble(launch: Launch, device: DeviceInfo, shares_host_memory: bool) -> Program:
    _check_work_sizes(launch, device)
    arguments = _Arguments(launch, shares_host_memory)
    fields = [arguments.declare(name, value) for name, value in launch.arguments.items()]
    pointers = [] if shares_host_memory else [f"global char* buffer{i}" for i in range(len(arguments.buffers))]
    tensors = [value.tensor for value in launch.arguments.values() if isinstance(value, Operand)]
    lines = [
        *(f"#define {name} {_c_text(value)}" for name, value in launch.constants.items()),
        f"#define ARGS_FIELDS {' '.join(field.declaration for field in fields)}",
        f"#define ARGS {_braces([field.initializer for field in fields])}",
        f"#define COPY_ARGS(given) {_braces([field.copy for field in fields])}",
        f"#define USED_TYPES ({' | '.join(['0', *sorted({f'1 << TYPE_{t.dtype.name}' for t in tensors})])})",
        f"#define USES_BLOCKS {int(any(tensor.layout.feature_block > 1 for tensor in tensors))}",
        f"#define VALUE_COUNT {len(arguments.buffers) + len(arguments.values)}",
        f"#define PARAMETERS {', '.join([*pointers, 'const Values values'])}",
        _with_headers(launch.source),
    ]
    values = struct.pack(f"{len(arguments.values)}q", *arguments.values)
    sizes = launch.global_size, launch.local_size
    return Program("\n".join(lines), launch.entry, arguments.buffers, values, *sizes, launch.kernel)


class _Field(NamedTuple):
    """A field of `Args`, as C."""

    declaration: str
    initializer: str  # from the launch's values
    copy: str  # from the `Args` at `given`


class _Arguments:
    """Collects a launch's values, and writes the C that gives each one its name and type."""

    def __init__(self, launch: Launch, shares_host_memory: bool) -> None:
        named = [value.buffer for value in launch.arguments.values() if isinstance(value, Operand | Pointer)]
        self.buffers = tuple(dict.fromkeys(named))
        self.values: list[int] = []
        self._shares_host_memory = shares_host_memory

    def declare(self, name: str, value: Argument) -> _Field:
        match value:
            case Operand():
                return _Field(f"Tensor {name};", *self._tensor(name, value))
            case Pointer():
                c_type = f"global {value.c_type}*"
                initializer = f"({c_type})({self._start(value.buffer)})"
            case tuple() if len(value) <= 5:
                c_type, initializer = "Axes", _braces(["0"] * (5 - len(value)) + [self._long(item) for item in value])
            case int() | np.integer():
                c_type, initializer = "long", self._long(value)
            case float():
                c_type, initializer = "float", f"as_float((int){self._long(np.float32(value).view(np.int32).item())})"
            case _:
                raise BuildError(f"argument {name} is {value!r}; expected an int, float, tuple, Operand or Pointer")
        return _Field(f"{c_type} {name};", initializer, f"(given)->{name}")

    def _long(self, value: int) -> str:
        self.values.append(value)
        return f"values.at[{len(self.buffers) + len(self.values) - 1}]"

    def _start(self, buffer: str) -> str:
        index = self.buffers.index(buffer)
        position = f"values.at[{index}]"
        return f"(global char*){position}" if self._shares_host_memory else f"buffer{index} + {position}"

    def _tensor(self, name: str, operand: Operand) -> tuple[str, str]:
        """Sizes and pitches are run-time values, but for those that the rank and the layout fix."""
        tensor = operand.tensor
        letters, unit_axis, block = _AXES_BY_RANK[tensor.rank], tensor.unit_axis, tensor.layout.feature_block
        fixed = {f"size.{letter}": "1" for letter in "bfzyx" if letter not in letters}
        fixed |= {"type": f"TYPE_{tensor.dtype.name}", "block": str(block)}
        fixed["alignment"] = str(tensor.dtype.size if self._shares_host_memory else tensor.alignment)
        fixed["unit_axis"] = "NO_AXIS" if unit_axis is None else f"AXIS_{letters[unit_axis].upper()}"
        varying = {
            "data": f"{self._start(operand.buffer)} + {self._long(tensor.offset * tensor.dtype.size)}",
            "end": self._long(tensor.span.stop - tensor.offset),
        }
        for axis, letter in enumerate(letters):
            varying[f"size.{letter}"] = self._long(tensor.shape[axis])
            if axis == unit_axis and block == 1:
                fixed[f"pitch.{letter}"] = "1"
            else:
                varying[f"pitch.{letter}"] = self._long(tensor.pitches[axis])
        copied = {field: f"(given)->{name}.{field}" for field in varying}
        made, remade = ([f".{field} = {text}" for field, text in (fixed | rest).items()] for rest in (varying, copied))
        return _braces(made), _braces(remade)


def _braces(items: list[str]) -> str:
    return "{" + ", ".join(items) + "}"


def _c_text(value: Constant) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.bool_):
        return str(int(value))
    return f"({c_literal(value if isinstance(value, np.generic) else np.float32(value))})"


@functools.lru_cache(maxsize=256)
def _with_headers(source: Source) -> str:
    """One text with each header in it once. #line keeps the compiler's messages pointing at the files."""
    included: set[str] = set()

    def header(name: str) -> list[str]:
        if name in included:
            return []
        included.add(name)
        try:
            return expand(read_source("selector_kernels.include", name))
        except FileNotFoundError:
            raise BuildError(f'{source.name} includes "{name}", which is not a shared header') from None

    def expand(file: Source) -> list[str]:
        lines = [f'#line 1 "{file.name}"']
        for number, line in enumerate(file.text.splitlines(), 1):
            match = _INCLUDE.match(line)
            lines += [*header(match[1]), f'#line {number + 1} "{file.name}"'] if match else [line]
        return lines

    return "\n".join([*header("arguments.h"), *expand(source), ""])


def _check_work_sizes(launch: Launch, device: DeviceInfo) -> None:
    whole, group = launch.global_size, launch.local_size
    for name, sizes in ("global_size", whole), ("local_size", whole if group is None else group):
        if not (1 <= len(sizes) <= 3 and min(sizes) > 0):
            raise BuildError(f"{launch.entry} has {name} {sizes}; expected 1 to 3 positive whole numbers")
    if group is None:
        return
    if len(group) != len(whole) or any(total % part for total, part in zip(whole, group, strict=True)):
        raise BuildError(f"{launch.entry} has local_size {group}; expected divisors of global_size {whole}")
    if math.prod(group) > device.max_work_group_size:
        raise BuildError(f"{launch.entry} has local_size {group}; the device allows {device.max_work_group_size}")
