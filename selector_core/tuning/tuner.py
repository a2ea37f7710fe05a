"""Finding the fastest variant of any kernel for a problem."""

import itertools
import numbers
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..params import Params
from ..report import Candidate, Report, format_seconds
from ..runtime import Device
from ..runtime.progress import tracked
from ..selection import Options, Selector
from . import store
from .lookup import entry_for
from .measuring import Bench, Measurement, WrongResultError, time_round

DEFAULT_BUDGET_SECONDS = 20.0
_FINALISTS, _FINAL_ROUNDS = 3, 7
_LEAST_GAIN = 0.97


@dataclass(frozen=True, repr=False)
class TuningResult:
    params: Params
    default: Measurement
    winner: Measurement
    measurements: tuple[Measurement, ...]  # fastest first; those rejected come last, with the reason
    untried: int  # variants that the budget left no time for

    @property
    def chosen(self) -> str:
        return self.winner.candidate.name

    def __repr__(self) -> str:
        winner = f"{self.winner.candidate.label} {self.winner.candidate.settings}".strip()
        verdict = "the default stays"
        if self.winner.candidate != self.default.candidate:
            gain = f"{self.default.seconds / self.winner.seconds:.2f}x as fast as the default"
            verdict = "the default was rejected" if self.default.rejection else gain
        tried = f"{len(self.measurements)} of {len(self.measurements) + self.untried} variants tried"
        return f"{self.params}\n  {winner}: {format_seconds(self.winner.seconds)}; {verdict}; {tried}"


def tune(params: Params, device: Device, options: Options, budget: float, progress: bool) -> TuningResult:
    """Time variants, likeliest first, until `budget` seconds have passed, and store the winner."""
    deadline = time.monotonic() + checked_budget(budget)
    selector = Selector(device.info, options)
    candidates = list(_in_turn(selector, selector.select(params)))
    bench = Bench(params, device, options.cold_weights)
    measurements: list[Measurement] = []
    for candidate in tracked(candidates, "Tuning") if progress else candidates:
        if time.monotonic() > deadline and any(not each.rejection for each in measurements):
            break
        measurements.append(bench.measure(candidate))

    ranked = sorted(measurements, key=lambda each: each.seconds)
    if ranked[0].rejection:
        reasons = "".join(f"\n  {each.candidate.name}: {each.rejection}" for each in ranked)
        raise WrongResultError(f"no variant could be timed for {params}:{reasons}")
    default, winner = _final(bench, measurements[0], ranked)
    store.remember(entry_for(params, device.info, options, winner.candidate, winner.seconds))
    return TuningResult(params, default, winner, tuple(ranked), len(candidates) - len(measurements))


def checked_budget(budget: float) -> float:
    if not (isinstance(budget, numbers.Real) and budget >= 0):
        raise ValueError(f"budget is {budget!r}; expected seconds")
    return budget


def _in_turn(selector: Selector, report: Report) -> Iterator[Candidate]:
    """Each kernel's default, starting with the chosen one's; then all their other variants, by estimate."""
    chosen = report.winner  # which raises, with each kernel's reason, if there is none
    names = [chosen.name] if selector.options.force else [c.name for c in report.candidates if c.accepted]
    kernels = [selector.registry.kernels[name] for name in names]
    variants = [[c for c in selector.candidates(kernel, report.params) if c.accepted] for kernel in kernels]
    yield from (default for default, *_ in variants)
    yield from sorted(itertools.chain(*(others for _, *others in variants)), key=lambda candidate: candidate.seconds)


def _final(bench: Bench, default: Measurement, ranked: list[Measurement]) -> tuple[Measurement, Measurement]:
    """Time the best in turn with the default, which stays unless clearly beaten in all rounds but one."""
    rivals = [each for each in ranked[:_FINALISTS] if each.seconds < default.seconds]
    if default.rejection or not rivals:
        return default, ranked[0]
    runners = [bench.checked_runner(each.candidate) for each in (default, *rivals)]
    default_times, *rival_times = zip(
        *([time_round(run) for run in runners] for _ in range(_FINAL_ROUNDS)), strict=True
    )
    default = winner = replace(default, seconds=float(np.median(default_times)))
    for rival, times in zip(rivals, rival_times, strict=True):
        wins = sum(own < _LEAST_GAIN * theirs for own, theirs in zip(times, default_times, strict=True))
        if wins >= _FINAL_ROUNDS - 1 and (seconds := float(np.median(times))) < winner.seconds:
            winner = replace(rival, seconds=seconds)
    return default, winner
