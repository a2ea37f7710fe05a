"""Choosing a kernel: key match, then the kernel's own check, then estimated cost."""

import bisect
import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from .device_info import DeviceInfo, estimate_seconds
from .kernel import LAST_RESORT, Kernel, Variant
from .key import ParamsKey
from .line import write_line
from .params import Params
from .plan import Delegate, Plan
from .registry import BrokenPlugin, Registry, installed
from .reorders import adapt, with_reorders
from .report import Candidate, Report, UnsupportedError


@dataclass(frozen=True)
class Options:
    """What the caller asks of selection."""

    force: tuple[str, ...] = ()  # the first of these that accepts the problem wins
    deny: tuple[str, ...] = ()  # never used, even when forced or as part of another kernel's plan
    allow_reorder: bool = True
    packs_every_call: bool = False  # the weights come with each call, so that packing them is part of it
    cold_weights: bool = False  # as in a network whose weights the caches cannot hold

    @classmethod
    def of(
        cls,
        kernel: str | Iterable[str] | None = None,
        deny: str | Iterable[str] | None = (),
        allow_reorder: bool = True,
        packs_every_call: bool = False,
    ) -> Options:
        return cls(_names(kernel, "kernel"), _names(deny, "deny"), bool(allow_reorder), packs_every_call)

    def __str__(self) -> str:
        lists = {"kernel": ",".join(self.force), "deny": ",".join(sorted(self.deny))}
        flags = {"no_reorder": not self.allow_reorder, "one_shot": self.packs_every_call, "cold": self.cold_weights}
        return write_line("", **lists, **flags).strip()


@dataclass(frozen=True)
class Selector:
    device: DeviceInfo
    options: Options = field(default_factory=Options)
    registry: Registry = field(default_factory=installed)
    # Given a problem and the default, finds the candidate that was measured to be the fastest.
    tuned: Callable[[Selector, Params, Candidate], Candidate | None] | None = None
    failed: Mapping[str, Exception] = field(default_factory=dict)  # kernels that did not compile or launch

    def __post_init__(self) -> None:
        if self.device.has_cold_weights != self.options.cold_weights:
            object.__setattr__(self, "device", replace(self.device, has_cold_weights=self.options.cold_weights))

    def select(self, params: Params) -> Report:
        """Rank every kernel of the operation. The report's `chosen` is None if none accepts."""
        self._check_names(params)
        kernels = [kernel for kernel in self.registry.kernels.values() if kernel.operation == params.operation]
        candidates = [next(self.candidates(kernel, params)) for kernel in kernels]
        candidates.sort(key=lambda candidate: (not candidate.accepted, candidate.seconds, candidate.name))
        candidates += [Candidate(b.name, False, str(b), error=b.error) for b in self.registry.broken]
        winner = self._winner(params, candidates)
        if winner is None:
            return Report(params, self.device, None, tuple(candidates), self.options.force)
        others = [_passed_over(other, winner) for other in candidates if other.name != winner.name or other.error]
        return Report(params, self.device, winner.name, (winner, *others), self.options.force)

    def candidates(self, kernel: Kernel, params: Params, only: Variant | None = None) -> Iterator[Candidate]:
        """A kernel's variants for a problem, cheapest first; or else one refusal, with its reason."""
        if kernel.name in self.options.deny:
            yield Candidate(kernel.name, False, "denied by the caller")
            return
        try:
            if kernel.name in self.failed:
                raise self.failed[kernel.name]
            adapted = adapt(params, kernel.key, self.options.allow_reorder)
            reason = refusal(kernel, adapted, self.device)
            variants = [] if reason else [v for v in ranked_variants(kernel, adapted, self.device) if only in (None, v)]
            if not variants:
                yield Candidate(kernel.name, False, reason or "has no variant for this problem")
            candidates: Iterator[Candidate] = (self.candidate(kernel, adapted, variant, params) for variant in variants)
            if self.options.packs_every_call:
                own_costs = (kernel.cost(adapted, self.device, variant) for variant in variants)
                candidates = _cheapest_first(candidates, own_costs)
            yield from candidates
        except UnsupportedError as error:
            yield Candidate(kernel.name, False, f"needs {error.report.params}, which no kernel accepts")
        except MemoryError:
            raise
        except Exception as error:
            broken = BrokenPlugin(kernel.name, self.registry.packages[kernel.name], error)
            if kernel.name not in self.options.force:
                self.registry.report(broken)
            yield Candidate(kernel.name, False, str(broken), error=error)

    def candidate(self, kernel: Kernel, params: Params, variant: Variant, original: Params | None = None) -> Candidate:
        """One variant's plan, with its delegated steps, such as reorders for `original`, resolved."""
        seconds = kernel.cost(params, self.device, variant)
        plan = with_reorders(kernel.plan(params, self.device, variant), params, original or params)
        packed_bytes = sum(plan.packed.values())
        if self.options.packs_every_call:
            seconds += estimate_seconds(self.device, 0, 3 * packed_bytes) if plan.packing else 0
            plan = plan.packing_every_call()
        whole = replace(plan, steps=[], packing=[replace(launch, kernel=kernel.name) for launch in plan.packing])
        helpers = []
        for index, step in enumerate(plan.steps):
            if isinstance(step, Delegate):
                helper = self._helper(step, params)
                whole += helper.plan.nested(f"step{index}.", step.buffers)
                helpers += [helper.name, *helper.helpers]
                seconds += helper.seconds
            else:
                whole += Plan([replace(step, kernel=kernel.name)])
        if (nbytes := max(sum(whole.scratch.values()), sum(whole.packed.values()))) > self.device.max_allocation_bytes:
            reason = f"needs {nbytes} bytes of its own; the device allows {self.device.max_allocation_bytes}"
            return Candidate(kernel.name, False, reason)
        return Candidate(kernel.name, True, "", seconds, dict(variant), whole, tuple(helpers), packed_bytes)

    def offered(self, kernel: Kernel, params: Params, variant: Variant) -> Candidate | None:
        """The candidate for a variant, if the kernel may run the problem and lists that variant for it."""
        candidate = next(self.candidates(kernel, params, only=variant))
        return candidate if candidate.accepted else None

    def _helper(self, step: Delegate, owner: Params) -> Candidate:
        """The best kernel for a delegated step. It packs once only if all its parameters are its owner's."""
        is_loose = any(step.buffers.get(name, name) not in owner.parameters for name in step.params.parameters)
        options = replace(self.options, force=(), packs_every_call=self.options.packs_every_call or is_loose)
        return replace(self, options=options).select(step.params).winner

    def _winner(self, params: Params, ranked: list[Candidate]) -> Candidate | None:
        accepted = {candidate.name: candidate for candidate in ranked if candidate.accepted}
        if self.options.force:
            accepted = {name: accepted[name] for name in self.options.force if name in accepted}
        if not accepted:
            return None
        first, *_ = accepted.values()
        tuned = self.tuned(self, params, first) if self.tuned else None
        if tuned and tuned.name in ([first.name] if self.options.force else accepted):
            return replace(tuned, reason="measured to be the fastest")
        return replace(first, reason="forced" if self.options.force else "the lowest estimated time")

    def _check_names(self, params: Params) -> None:
        kernels, broken = self.registry.kernels, [plugin.name for plugin in self.registry.broken]
        forcible = [name for name, kernel in kernels.items() if kernel.operation == params.operation]
        for argument, names, known in (
            ("kernel", self.options.force, forcible),
            ("deny", self.options.deny, kernels),
        ):
            for name in names:
                if name not in known and name not in broken:
                    raise ValueError(f"{argument} names {name!r}; expected one of {', '.join(sorted(known))}")


@functools.lru_cache(maxsize=8)
def _required_key(params: Params) -> ParamsKey:
    """Each kernel is matched against the same one."""
    return params.required_key()


def refusal(kernel: Kernel, params: Params, device: DeviceInfo) -> str | None:
    """Why a kernel cannot take a problem as it stands: by its key, or else by its own check."""
    missing = kernel.key.missing(_required_key(params), device.features)
    reason = f"lacks {', '.join(missing)}" if missing else kernel.decline(params, device)
    if not isinstance(reason, str | None):
        raise TypeError(f"decline returned {reason!r}; expected a reason or None")
    return reason


def offered_variants(kernel: Kernel, params: Params, device: DeviceInfo) -> list[Variant]:
    """As plain whole numbers by name, which is what a tuning file can hold."""
    variants = list(kernel.variants(params, device))
    try:
        return [{str(name): operator.index(value) for name, value in variant.items()} for variant in variants]
    except TypeError, AttributeError:
        raise TypeError(f"variants returned {variants}; expected a list of dicts of whole numbers") from None


def ranked_variants(kernel: Kernel, params: Params, device: DeviceInfo) -> list[Variant]:
    """Cheapest first, and in the kernel's own order where costs tie."""

    def cost(variant: Variant) -> float:
        if not (seconds := kernel.cost(params, device, variant)) >= 0:
            raise ValueError(f"cost returned {seconds}; expected seconds")
        return seconds

    return sorted(offered_variants(kernel, params, device), key=cost)


def _cheapest_first(candidates: Iterator[Candidate], own_costs: Iterable[float]) -> Iterator[Candidate]:
    """Packing adds to a variant's own cost, so a later one may overtake it. Each is planned only if it still could."""
    waiting: list[Candidate] = []
    for own_cost in own_costs:
        while waiting and waiting[0].seconds <= own_cost:
            yield waiting.pop(0)
        bisect.insort(waiting, next(candidates), key=lambda each: each.seconds)
    yield from waiting


def _passed_over(candidate: Candidate, winner: Candidate) -> Candidate:
    if not candidate.accepted:
        return candidate
    if candidate.seconds < winner.seconds:
        reason = f"{winner.name} was {winner.reason}"
    elif math.isclose(candidate.seconds, winner.seconds):
        reason = f"tied with {winner.name}, which comes first"
    elif candidate.seconds == LAST_RESORT:
        reason = "a last resort"
    else:
        reason = f"estimated to take longer than {winner.name}"
    return replace(candidate, reason=reason)


def _names(names: str | Iterable[str] | None, argument: str) -> tuple[str, ...]:
    if names is None:
        return ()
    items = names.split(",") if isinstance(names, str) else list(names) if isinstance(names, Iterable) else [names]
    if not all(isinstance(item, str) for item in items):
        raise TypeError(f"{argument} is {names!r}; expected a kernel's name or a list of names")
    return tuple(dict.fromkeys(installed().spelling(item) for item in items if item.strip()))
