"""Choosing a kernel: key match, then the kernel's own check, then estimated cost."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from .device_info import DeviceInfo, estimate_seconds
from .kernel import LAST_RESORT, Kernel, Variant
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

    @classmethod
    def of(
        cls,
        kernel: str | Iterable[str] | None = None,
        deny: str | Iterable[str] | None = (),
        allow_reorder: bool = True,
        packs_every_call: bool = False,
    ) -> Options:
        return cls(_names(kernel, "kernel"), _names(deny, "deny"), bool(allow_reorder), packs_every_call)


@dataclass(frozen=True)
class Selector:
    device: DeviceInfo
    options: Options = field(default_factory=Options)
    registry: Registry = field(default_factory=installed)
    # Finds, among a kernel's candidates, the one that was measured to be the fastest for a problem.
    tuned: Callable[[Selector, Params], Candidate | None] | None = None
    failed: Mapping[str, Exception] = field(default_factory=dict)  # kernels that did not compile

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

    def candidates(self, kernel: Kernel, params: Params) -> Iterator[Candidate]:
        """A kernel's variants for a problem, cheapest first; or else one refusal, with its reason."""
        if kernel.name in self.options.deny:
            yield Candidate(kernel.name, False, "denied by the caller")
            return
        try:
            if kernel.name in self.failed:
                raise self.failed[kernel.name]
            yield from self._ask(kernel, params)
        except UnsupportedError as error:
            yield Candidate(kernel.name, False, f"needs {error.report.params}, which no kernel accepts")
        except Exception as error:
            broken = BrokenPlugin(kernel.name, self.registry.packages[kernel.name], error)
            if kernel.name not in self.options.force:
                self.registry.report(broken)
            yield Candidate(kernel.name, False, str(broken), error=error)

    def _ask(self, kernel: Kernel, params: Params) -> Iterator[Candidate]:
        adapted = adapt(params, kernel.key, self.options.allow_reorder)
        missing = kernel.key.missing(adapted.required_key(), self.device.features)
        reason = f"lacks {', '.join(missing)}" if missing else kernel.decline(adapted, self.device)
        variants = [] if reason else list(kernel.variants(adapted, self.device))
        if not variants:
            yield Candidate(kernel.name, False, reason or "has no variant for this problem")
        costs = [float(kernel.cost(adapted, self.device, variant)) for variant in variants]
        if not all(cost >= 0 for cost in costs):
            raise ValueError(f"cost returned {min(costs)}; expected seconds")
        for seconds, variant in sorted(zip(costs, variants, strict=True), key=operator.itemgetter(0)):
            plan = with_reorders(kernel.plan(adapted, self.device, variant), adapted, params)
            yield self._resolve(kernel.name, variant, plan, seconds)

    def _resolve(self, name: str, variant: Variant, plan: Plan, seconds: float) -> Candidate:
        """Hand the plan's delegated steps to their best kernels, and add up the cost."""
        if self.options.packs_every_call:
            seconds += sum(estimate_seconds(self.device, 0, 2 * nbytes) for nbytes in plan.packed.values())
            plan = plan.packing_every_call()
        inner = replace(self, options=replace(self.options, force=()))
        parts = [replace(plan, steps=[], packing=[replace(launch, kernel=name) for launch in plan.packing])]
        helpers = []
        for index, step in enumerate(plan.steps):
            if isinstance(step, Delegate):
                helper = inner.select(step.params).winner
                parts.append(helper.plan.nested(f"step{index}.", step.buffers))
                helpers += [helper.name, *helper.helpers]
                seconds += helper.seconds
            else:
                parts.append(Plan([replace(step, kernel=name)]))
        whole = functools.reduce(operator.add, parts)
        return Candidate(name, True, "", seconds, dict(variant), whole, tuple(helpers))

    def _winner(self, params: Params, ranked: list[Candidate]) -> Candidate | None:
        accepted = {candidate.name: candidate for candidate in ranked if candidate.accepted}
        if self.options.force:
            accepted = {name: accepted[name] for name in self.options.force if name in accepted}
        if not accepted:
            return None
        first, *_ = accepted.values()
        tuned = self.tuned(self, params) if self.tuned else None
        if tuned and tuned.name in ([first.name] if self.options.force else accepted):
            return replace(tuned, reason="measured to be the fastest")
        return replace(first, reason="forced" if self.options.force else "the lowest estimated time")

    def _check_names(self, params: Params) -> None:
        kernels, broken = self.registry.kernels, [plugin.name for plugin in self.registry.broken]
        forcible = [name for name, kernel in kernels.items() if kernel.operation == params.operation]
        for argument, names, known in ("kernel", self.options.force, forcible), ("deny", self.options.deny, kernels):
            for name in names:
                if name not in known and name not in broken:
                    raise ValueError(f"{argument} names {name!r}; expected one of {', '.join(sorted(known))}")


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
    return tuple(item.strip().lower() for item in items if item.strip())
