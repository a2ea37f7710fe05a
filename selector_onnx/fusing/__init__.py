"""Putting element-wise work into the convolution beside it, or together. A value that is needed elsewhere stays."""

from collections.abc import Collection

from ..commuting import enlarge_last, pool_first
from ..layers import Convolution, Map, Unary, Value, find_users, needed_values
from .epilogues import with_next_step
from .formulas import merge_into_users
from .prologues import with_prologue
from .shuffles import absorb_shuffle


def fuse(outputs: Collection[Value], has_prologues: bool) -> None:
    """Each pass replaces layers in place, so the next one finds the users again."""
    users = find_users(outputs)
    for value in needed_values(outputs):
        if isinstance(value.layer, Unary):
            pool_first(value, value.layer, users)
        elif isinstance(value.layer, Convolution):
            enlarge_last(value, value.layer, users)

    users = find_users(outputs)
    for value in needed_values(outputs):
        if isinstance(convolution := value.layer, Convolution) and (fused := with_next_step(convolution, value, users)):
            fused_layer, result = fused
            result.layer = fused_layer  # which this loop comes to later, and extends again

    users = find_users(outputs)
    for value in needed_values(outputs):
        if isinstance(value.layer, Convolution):
            absorb_shuffle(value, value.layer, users)

    users = find_users(outputs)
    for value in needed_values(outputs) if has_prologues else ():
        if isinstance(value.layer, Convolution):
            value.layer = with_prologue(value.layer, value, users) or value.layer

    users = find_users(outputs)
    for value in reversed(needed_values(outputs)):
        if isinstance(value.layer, Map):
            merge_into_users(value, value.layer, users)
