"""Launches on a CPU: a worker for each core, taking numbered jobs. See jobs.h."""

from collections.abc import Mapping

import selector_core as ks

CPU = ks.DeviceFeature.CPU

# The most scratch that one worker may ask for. It also keeps offsets into scratch within 32 bits.
LARGEST_SCRATCH_BYTES = 64 << 20
# Below this much work, waking a second core takes longer than doing it.
_SHAREABLE_OPERATIONS, _SHAREABLE_BYTES = 500_000, 100_000

_C_BYTES = {"short": 2, "int": 4, "float": 4, "double": 8, "long": 8}


def worker_plan(
    source: ks.Source,
    device: ks.DeviceInfo,
    work: ks.Params | ks.TensorDesc,
    jobs: int,
    constants: Mapping[str, ks.Constant],
    arguments: Mapping[str, ks.Argument],
    scratch: Mapping[str, tuple[str, int]] | None = None,
    entry: str | None = None,
) -> ks.Plan:
    """A launch of the function named like its file, that does a problem or packs a tensor.

    `scratch` gives the C type and the length of the buffers that each worker has to itself.
    """
    is_small = work.nbytes < _SHAREABLE_BYTES and getattr(work, "operations", 0) < _SHAREABLE_OPERATIONS
    workers = 1 if is_small else min(jobs, device.compute_units)
    arguments = {**arguments, "jobs": jobs, "job_counter": ks.Pointer(ks.JOB_COUNTER, "uint")}
    sizes = {}
    for name, (c_type, length) in (scratch or {}).items():
        per_worker = ks.round_up(length + 1, 64)
        arguments |= {name: ks.Pointer(name, c_type), f"{name}_per_worker": per_worker}
        sizes[name] = workers * per_worker * _C_BYTES[c_type]
    entry = entry or source.name.removesuffix(".cl")
    return ks.Plan([ks.Launch(source, entry, (workers,), (1,), constants, arguments)], scratch=sizes)


def packing_plan(launch: ks.Plan, **packed_bytes: int) -> ks.Plan:
    """A plan that runs `launch` once for a set of weights, to fill the named buffers."""
    return ks.Plan([], packing=launch.launches, packed=packed_bytes)


def worker_seconds(device: ks.DeviceInfo, jobs: int, cycles_per_job: float, nbytes: float) -> float:
    """The estimated time of equal jobs, counting the cores that wait during the last round."""
    cycles = ks.ceil_div(jobs, device.compute_units) * cycles_per_job
    operations_per_cycle = device.compute_units * 4 * device.vector_width(ks.DType.F32)
    return ks.estimate_seconds(device, cycles * operations_per_cycle, nbytes)


def moving_cycles(tensor: ks.TensorDesc, width: int, features: int, pixels: int, step: int = 1) -> float:
    """The cycles for stage_row or write_row to move one row of `pixels`, `step` apart, with `features` each."""
    vectors, gathered = ks.ceil_div(features, width), 1.2 * width
    if tensor.unit_axis == 1:
        return 20 + pixels * (1.2 * vectors + 3 * (features % width > 0) + 2 * (step > 1))
    if tensor.unit_axis is None:
        return 20 + pixels * vectors * gathered
    is_adjacent = step == 1 and pixels >= width
    return 20 + ks.round_up(pixels, width) * (3 * vectors + (0 if is_adjacent else features * (0.3 if step <= 2 else 1)))
