"""Choosing the cases that cover what a kernel claims."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, fields

from ..device_info import DeviceInfo
from ..kernel import Kernel, Variant
from ..key import ParamsKey, member_names
from ..params import Params
from ..selection import offered_variants, ranked_variants, refusal
from .draws import EDGES, Draws
from .operation import Operation

_TRIES_PER_FORM = 3000
_RIVALS = 40  # accepted draws, of which the one that covers the most new claims is taken


@dataclass(frozen=True)
class Case:
    params: Params
    variant: Variant
    draws: Draws | None = None  # what it was made of, for shrinking


def claims(key: ParamsKey) -> set[str]:
    """Each type, layout and feature of a key, such as "input_types f16"."""
    names = [field.name for field in fields(key) if field.name != "device_features"]
    return {f"{name} {member}" for name in names for member in member_names(getattr(key, name))}


class CaseMaker:
    def __init__(self, kernel: Kernel, operation: Operation, device: DeviceInfo, seed: int) -> None:
        self._kernel, self._operation, self._device = kernel, operation, device
        self._rng = random.Random(seed)
        self._settings_seen: set[tuple[str, int]] = set()
        self.untried = claims(kernel.key)

    def given(self, params: Params) -> list[Case]:
        """A case for every variant of a problem that the kernel is meant to accept."""
        if params.operation != self._kernel.operation:
            raise ValueError(
                f"the problem is a {params.operation}; {self._kernel.name} expects a {self._kernel.operation}"
            )
        if variants := self._variants(params, ranked=True):
            return [Case(params, variant) for variant in variants]
        reason = refusal(self._kernel, params, self._device) or "has no variant for it"
        raise ValueError(f"{self._kernel.name} does not accept {params}: it {reason}")

    def cases(self, extra_forms: int, sizes: int) -> Iterator[Case]:
        """Forms of problem until every claim is covered, and then some more; each at several sizes."""
        for form in itertools.count():
            rivals = list(itertools.islice(self._accepted(), _RIVALS if self.untried else 1))
            best = max(rivals, key=lambda case: len(claims(case.params.required_key()) & self.untried), default=None)
            if best is None:
                return
            if form and not claims(best.params.required_key()) & self.untried and (extra_forms := extra_forms - 1) < 0:
                return
            assert best.draws is not None
            tile_edges = [n + step for n in best.variant.values() for step in (-1, 0, 1) if n > 1]
            resized = (self.case_from(best.draws.again([*EDGES, *tile_edges])) for _ in range(20 * sizes))
            for case in [best, *itertools.islice(filter(None, resized), sizes - 1)]:
                self.untried -= claims(case.params.required_key())
                yield Case(case.params, self._newest_variant(case.params), case.draws)

    def case_from(self, draws: Draws, like: Variant | None = None) -> Case | None:
        """The case that the draws make, if the kernel accepts it, with the variant that is most `like` one."""
        try:
            params = self._operation.draw(draws)
        except ValueError, TypeError:
            return None
        variants = self._variants(params, ranked=False)
        if not variants:
            return None
        return Case(params, max(variants, key=lambda variant: len(variant.items() & (like or {}).items())), draws)

    def _variants(self, params: Params, ranked: bool) -> list[Variant]:
        kernel, device = self._kernel, self._device
        try:
            if refusal(kernel, params, device):
                return []
            return (ranked_variants if ranked else offered_variants)(kernel, params, device)
        except Exception:
            return [{}]  # running the case meets the error again, and reports it with the problem

    def _accepted(self) -> Iterator[Case]:
        return filter(None, (self.case_from(Draws(self._kernel.key, self._rng)) for _ in range(_TRIES_PER_FORM)))

    def _newest_variant(self, params: Params) -> Variant:
        """The variant with the most settings not yet tried; once all have been, the default."""
        variant = max(
            self._variants(params, ranked=True),
            key=lambda variant: len(variant.items() - self._settings_seen),
        )
        self._settings_seen |= variant.items()
        return variant
