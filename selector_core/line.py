"""The one-line form of a problem: an operation's name, then `name=value` fields and bare flags."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from .tensors import DType, Layout, Pads, Shape, TensorDesc


def write_line(operation: str, **fields: object) -> str:
    """Fields that are None, False or empty are left out, and one that is True is a bare flag."""
    given = {name: value for name, value in fields.items() if value not in (None, False, "")}
    return " ".join([operation, *(name if value is True else f"{name}={value}" for name, value in given.items())])


def write_sizes(sizes: Sequence[object]) -> str:
    """One value if every axis has it, else the values joined by x."""
    return str(sizes[0]) if len(set(sizes)) == 1 else "x".join(map(str, sizes))


def write_padding(padding: Pads) -> str:
    pads = [before if before == after else f"{before}:{after}" for before, after in padding]
    return write_sizes(pads) if any(pads) else ""


def write_tensor(tensor: TensorDesc, like: TensorDesc | None = None) -> str:
    """`shape:type:layout:p<pitches>:o<offset>`, without the parts that `like` or a default supplies."""
    if tensor == like:
        return ""
    default = like or TensorDesc.dense(DType.F32, tensor.shape)
    is_dense = (
        tensor.layout is not Layout.STRIDED
        and tensor.pitches == TensorDesc.dense(tensor.dtype, tensor.shape, tensor.layout).pitches
    )
    parts = [
        (like is None or like.shape != tensor.shape) and "x".join(map(str, tensor.shape)),
        tensor.dtype is not default.dtype and str(tensor.dtype),
        tensor.layout is not default.layout and str(tensor.layout),
        not is_dense and "p" + ",".join(map(str, tensor.pitches)),
        tensor.offset != 0 and f"o{tensor.offset}",
    ]
    return ":".join(part for part in parts if part)


def read_size(text: str) -> int:
    if not re.fullmatch(r"\d{1,18}", text):
        raise ValueError("expected a whole number")
    return int(text)


def read_sizes(text: str) -> Shape:
    if not re.fullmatch(r"\d{1,18}([x,]\d{1,18})*", text):
        raise ValueError("expected whole numbers joined by x, such as 3x3")
    return tuple(int(size) for size in re.split("[x,]", text))


def read_padding(text: str) -> str | list[Shape]:
    if text.isalpha():
        return text
    sides = [read_sizes(axis.replace(":", ",")) for axis in text.replace(",", "x").split("x")]
    return [side * 2 if len(side) == 1 else side for side in sides]


def read_tensor(text: str, like: TensorDesc | None = None) -> TensorDesc:
    """The inverse of `write_tensor`; the parts may come in any order."""
    shape, dtype, layout = (like.shape, like.dtype, like.layout) if like else (None, DType.F32, None)
    pitches, offset = None, 0
    for part in filter(None, text.split(":")):
        if part[0].isdigit():
            shape = read_sizes(part)
        elif re.fullmatch(r"p-?\d{1,18}(,-?\d{1,18})*", part):
            pitches = tuple(int(pitch) for pitch in part[1:].split(","))
        elif re.fullmatch(r"o\d{1,18}", part):
            offset = int(part[1:])
        elif re.fullmatch(r"[a-z]+\d+", part):
            dtype = _read_type(part)
        else:
            layout = Layout.of(part)
    if shape is None:
        raise ValueError("expected a shape, such as 1x3x224x224")
    if pitches is None and like and layout is like.layout:
        if like.rank != len(shape):
            layout = None
        elif layout is Layout.STRIDED:
            return replace(like.packed(dtype, shape), offset=offset)
    if pitches is None:
        return replace(TensorDesc.dense(dtype, shape, layout), offset=offset)
    return TensorDesc.with_pitches(dtype, shape, layout or Layout.planar(len(shape)), pitches, offset)


def _read_type(text: str) -> DType:
    for dtype in DType:
        if text in (str(dtype), dtype.numpy.name):
            return dtype
    raise ValueError(f"it has type {text}; expected {', '.join(map(str, DType))}")


class Fields:
    """The fields of a line, to be taken one by one. Letter case and spacing do not matter."""

    def __init__(self, line: str) -> None:
        if not isinstance(line, str):
            raise TypeError(f"the problem line is {line!r}; expected text")
        text = line.lower().lstrip("\N{BYTE ORDER MARK}").replace("\N{MULTIPLICATION SIGN}", "x")
        text = re.sub(r" ?([-=:,+*/;(]) ?", r"\1", " ".join(text.split())).replace(" )", ")")
        self.operation, *fields = re.sub(r"(?<=\d) ?x ?(?=\d)", "x", text).split() or [""]
        self._values: dict[str, str] = {}
        self._known: list[str] = []
        for field in fields:
            name, _, value = field.partition("=")
            if name in self._values:
                raise ValueError(f"the problem gives {name!r} twice")
            self._values[name] = value

    def take[T](self, name: str, read: Callable[[str], T], default: T) -> T:
        self._known.append(name)
        if name not in self._values:
            return default
        value = self._values.pop(name)
        try:
            return read(value)
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot read {name}={value!r}: {error}") from None

    def sizes(self, name: str, default: int) -> Shape:
        return self.take(name, read_sizes, None) or (default,)

    def flag(self, name: str) -> bool:
        def read(value: str) -> bool:
            if value:
                raise ValueError(f"expected {name} alone")
            return True

        return self.take(name, read, False)

    def tensor(self, name: str) -> TensorDesc:
        tensor = self.optional_tensor(name)
        if tensor is None:
            raise ValueError(f"the problem lacks {name}=, a shape such as {name}=1x3x224x224")
        return tensor

    def tensors(self, name: str) -> tuple[TensorDesc, ...]:
        """Tensors joined by +."""
        return self.take(name, lambda text: tuple(map(read_tensor, text.split("+"))), None) or (self.tensor(name),)

    def optional_tensor(self, name: str, like: TensorDesc | None = None) -> TensorDesc | None:
        return self.take(name, lambda text: read_tensor(text, like), None)

    def refuse_leftovers(self) -> None:
        if self._values:
            unknown = ", ".join(map(repr, self._values))
            raise ValueError(f"{self.operation} has no field {unknown}; it has {', '.join(self._known)}")
