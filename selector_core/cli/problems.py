"""The commands that take a problem line."""

from dataclasses import replace
from typing import Annotated, Any

import typer

from ..ops.preparing import prepare
from ..params import Params
from ..plan import Launch
from ..registry import installed
from ..report import Candidate, Report, format_seconds
from ..runtime import Device
from ..runtime.devices import find_device
from ..runtime.program import assemble
from ..selection import Options
from ..tuning import store, tuner
from ..tuning.measuring import Bench, Measurement
from . import networks
from .output import AsJson, DeviceName, finite, print_json, print_table, print_text

_BENCH_ROUNDS = 5

Problem = Annotated[
    list[str], typer.Argument(help='For example: "conv x=1x64x56x56 w=64x64x3x3 padding=1 bias act=relu".')
]
Force = Annotated[list[str] | None, typer.Option("--kernel", help="Use this kernel.")]
Deny = Annotated[list[str] | None, typer.Option(help="Do not use this kernel.")]
Reorder = Annotated[bool, typer.Option(help="Allow copies to another layout.")]
OneShot = Annotated[bool, typer.Option("--one-shot", help="As a function call, which packs the weights each time.")]
Cold = Annotated[bool, typer.Option("--cold", help="As in a large network, whose weights come from memory each time.")]


def explain(
    problem: Problem,
    source: Annotated[bool, typer.Option("--source", help="Also print the generated programs.")] = False,
    kernel: Force = None,
    deny: Deny = None,
    reorder: Reorder = True,
    one_shot: OneShot = False,
    cold: Cold = False,
    device: DeviceName = None,
    as_json: AsJson = False,
) -> None:
    """Rank the kernels for a problem, with each refusal's reason and the winner's launches."""
    target = find_device(device)
    report, _ = prepare(_params(problem), target, _options(kernel, deny, reorder, one_shot, cold))
    if as_json:
        print_json(_explanation(report, target, source))
    else:
        _print_explanation(report, target, source)
    if report.candidates and not report.chosen:
        raise typer.Exit(1)


def bench(
    problem: Problem,
    kernel: Force = None,
    deny: Deny = None,
    reorder: Reorder = True,
    one_shot: OneShot = False,
    cold: Cold = False,
    device: DeviceName = None,
    as_json: AsJson = False,
) -> None:
    """Check and time every kernel that accepts a problem."""
    params, target = _params(problem), find_device(device)
    report, _ = prepare(params, target, _options(kernel, deny, reorder, one_shot, cold))
    others = [each for each in report.candidates[1:] if each.accepted and (not kernel or each.name in report.forced)]
    timer = Bench(params, target, cold)
    measurements = sorted(
        (timer.measure(each, _BENCH_ROUNDS) for each in [report.winner, *others]), key=lambda each: each.seconds
    )
    if as_json:
        print_json(
            _heading(report) | {"chosen": report.chosen, "candidates": [_measured(params, m) for m in measurements]}
        )
    else:
        print_text(f"{params} on {report.device.name}\n")
        _print_measurements(params, measurements, report.winner)
    if all(each.rejection for each in measurements):
        raise typer.Exit(1)


def tune(
    problem: Annotated[list[str], typer.Argument(help="A problem line; or an ONNX file, and its inputs as for `run`.")],
    budget: Annotated[float | None, typer.Option(help="Seconds for trying variants: 20, or 120 for a model.")] = None,
    kernel: Force = None,
    deny: Deny = None,
    reorder: Reorder = True,
    one_shot: OneShot = False,
    cold: Cold = False,
    device: DeviceName = None,
    as_json: AsJson = False,
) -> None:
    """Time a problem's variants, and store the fastest for later calls."""
    if networks.is_model(problem):
        if kernel or deny or one_shot or cold or not reorder:
            raise ValueError("a model takes only --budget, --device and --json")
        networks.tune_model(problem, budget, device, as_json)
        return
    budget = tuner.DEFAULT_BUDGET_SECONDS if budget is None else budget
    params = _params(problem)
    result = tuner.tune(
        params, find_device(device), _options(kernel, deny, reorder, one_shot, cold), budget, not as_json
    )
    if as_json:
        ends = {"default": _measured(params, result.default), "winner": _measured(params, result.winner)}
        tried = {
            "candidates": [_measured(params, each) for each in result.measurements],
            "untried": result.untried,
        }
        print_json({"problem": str(params), "chosen": result.chosen, "file": str(store.default_path())} | ends | tried)
    else:
        shown = [each for index, each in enumerate(result.measurements) if index < 10 or each.rejection]
        _print_measurements(params, shown, result.winner.candidate)
        print_text(f"\n{result}")


def _params(words: list[str]) -> Params:
    params = installed().parse(" ".join(words))
    if not any(tensor.size for tensor in params.outputs.values()):
        raise ValueError(f"{params} has an empty output, so no kernel runs")
    return params


def _options(kernel: list[str] | None, deny: list[str] | None, reorder: bool, one_shot: bool, cold: bool) -> Options:
    return replace(Options.of(",".join(kernel or ()), ",".join(deny or ()), reorder, one_shot), cold_weights=cold)


def _explanation(report: Report, device: Device, with_source: bool) -> dict[str, Any]:
    launches = [
        {"kernel": launch.kernel, "entry": launch.entry, "packing": is_packing}
        | {"global_size": launch.global_size, "local_size": launch.local_size}
        | ({"source": _source(launch, device)} if with_source else {})
        for launch, is_packing in _launches(report)
    ]
    candidates = [_describe(candidate) for candidate in report.candidates]
    return _heading(report) | {"chosen": report.chosen, "candidates": candidates, "launches": launches}


def _print_explanation(report: Report, device: Device, with_source: bool) -> None:
    print_text(f"{report.params} on {report.device.name}\n")
    print_table(Report.COLUMNS, report.rows(), highlighted=0 if report.chosen else None)
    for candidate in report.candidates:
        if "\n" in candidate.reason:  # such as a compiler's log, which the table cuts short
            print_text(f"\n{candidate.name}: {candidate.reason}")
    if not report.chosen:
        return
    print_text(f"\n{report.chosen} {report.winner.settings}\n")
    rows = []
    for launch, is_packing in _launches(report):
        sizes = launch.global_size, launch.local_size or "any", launch.arguments.get("jobs", "")
        rows.append([launch.entry, "once" if is_packing else "each call", *sizes])
    print_table(["launch", "runs", "global size", "local size", "jobs"], rows)
    if with_source:
        for launch, _ in _launches(report):
            print_text(f"\n// ---- {launch.entry} ----\n{_source(launch, device)}")


def _launches(report: Report) -> list[tuple[Launch, bool]]:
    """The winner's, each with whether it packs the weights."""
    if not report.chosen:
        return []
    plan = report.winner.plan
    return [(launch, True) for launch in plan.packing] + [(launch, False) for launch in plan.launches]


def _source(launch: Launch, device: Device) -> str:
    return assemble(launch, device.info, device.shares_host_memory).text


def _heading(report: Report) -> dict[str, Any]:
    return {"problem": str(report.params), "device": report.device.name}


def _describe(candidate: Candidate) -> dict[str, Any]:
    names = "name", "accepted", "reason", "variant", "helpers"
    return {name: getattr(candidate, name) for name in names} | {"estimated_seconds": finite(candidate.seconds)}


def _measured(params: Params, measurement: Measurement) -> dict[str, Any]:
    seconds = finite(measurement.seconds)
    rates = {
        "gflops": seconds and params.operations / seconds / 1e9,
        "gbps": seconds and params.nbytes / seconds / 1e9,
    }
    return _describe(measurement.candidate) | {
        "seconds": seconds,
        **rates,
        "rejection": measurement.rejection or None,
    }


def _print_measurements(params: Params, measurements: list[Measurement], chosen: Candidate) -> None:
    rows = []
    for each in measurements:
        row = _measured(params, each)
        figures = (
            ["", "", ""]
            if each.rejection
            else [format_seconds(each.seconds), f"{row['gflops']:.1f}", f"{row['gbps']:.1f}"]
        )
        estimate = format_seconds(each.candidate.seconds) if row["estimated_seconds"] else ""
        rows.append([each.candidate.label, *figures, estimate, each.rejection or each.candidate.settings])
    highlighted = next((index for index, each in enumerate(measurements) if each.candidate == chosen), None)
    print_table(["kernel", "time", "GFLOP/s", "GB/s", "estimate", "variant"], rows, highlighted)
