"""Taking arrays that need no converting straight to their prepared call, by a key that is quick to make."""

from collections.abc import Hashable, Mapping
from typing import Any

from ..runtime.devices import kind_of
from .operands import Placed

_MOST_SIGNATURES = 1024


def signature(values: Mapping[str, Any]) -> Hashable:
    """A quick key, equal for named arrays of the same kinds, devices and forms. None unless all are plain arrays."""
    parts: tuple[Hashable, ...] = ()
    for name, value in values.items():
        if not (part := (kind := kind_of(value)) and kind.signature(value)):
            return None
        parts += name, part
    return parts


def needed_no_converting(
    given: Mapping[str, Any], placed: Mapping[str, Placed], made: Mapping[str, Any], results: Mapping[str, Any]
) -> bool:
    """If so, arrays with the same signature can go straight to the prepared call."""
    return all(placed[name].array is given[name] for name in placed) and all(results[n] is made[n] for n in made)


def remember[T](short_cuts: dict[Hashable, T], key: Hashable, call: T) -> None:
    if len(short_cuts) >= _MOST_SIGNATURES:  # views at many offsets can share a form
        short_cuts.clear()
    short_cuts[key] = call
