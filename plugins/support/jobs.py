"""Launches on a CPU: a worker for each core, taking numbered jobs. See jobs.h."""

from collections.abc import Mapping

import selector_core as ks

# The most scratch that one worker may ask for. It also keeps offsets into scratch within 32 bits.
LARGEST_SCRATCH_BYTES = 64 << 20
# Below this much work, waking a second core takes longer than doing it.
_SHAREABLE_OPERATIONS, _SHAREABLE_BYTES = 500_000, 100_000

_MEMORY_BYTES_PER_CYCLE = 3.7  # for one core
_C_BYTES = {"uchar": 1, "short": 2, "int": 4, "float": 4, "double": 8, "long": 8}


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
    workers = _workers(device, work, jobs)
    arguments = {**arguments, "jobs": jobs, "job_counter": ks.Pointer(ks.JOB_COUNTER, "uint")}
    sizes = {}
    for name, (c_type, length) in (scratch or {}).items():
        per_worker = ks.round_up(length + 1, 64)
        arguments |= {name: ks.Pointer(name, c_type), f"{name}_per_worker": per_worker}
        sizes[name] = workers * per_worker * _C_BYTES[c_type]
    entry = entry or source.name.removesuffix(".cl")
    return ks.Plan([ks.Launch(source, entry, (workers,), (1,), constants, arguments)], scratch=sizes)


def bytes_of(scratch: Mapping[str, tuple[str, int]]) -> int:
    return sum(length * _C_BYTES[c_type] for c_type, length in scratch.values())


def packing_plan(launch: ks.Plan, **packed_bytes: int) -> ks.Plan:
    """A plan that runs `launch` once for a set of weights, to fill the named buffers."""
    return ks.Plan([], packing=launch.launches, packed=packed_bytes)


def worker_seconds(device: ks.DeviceInfo, params: ks.Params, jobs: int, cycles_per_job: float) -> float:
    """The estimated time of equal jobs, counting the cores that wait during the last round.

    The cycle counts here and in the kernels' costs are those of the loops' instructions, with the overheads fitted
    to timings of thousands of variants of some 300 layers on an AVX2 core.
    """
    cycles = (ks.ceil_div(jobs, _workers(device, params, jobs)) + 0.059) * cycles_per_job
    operations_per_cycle = device.compute_units * 4 * device.vector_width(ks.DType.F32)
    # The rest of the traffic overlaps with arithmetic.
    return ks.estimate_seconds(device, cycles * operations_per_cycle, 0.3 * params.nbytes)


def cold_cycles(
    device: ks.DeviceInfo, multiplying: float, weights_bytes: float, jobs: int, distinct_jobs: int
) -> float:
    """What the average job waits for weights from memory, while it multiplies. A core fetches each weight once."""
    share = device.has_cold_weights * min(max(distinct_jobs, device.compute_units) / jobs, 1)
    return share * ((multiplying**3 + (weights_bytes / _MEMORY_BYTES_PER_CYCLE) ** 3) ** (1 / 3) - multiplying)


def moving_cycles(tensor: ks.TensorDesc, width: int, features: int, pixels: int, step: int = 1) -> float:
    """The cycles for stage_row or write_row to move one row of `pixels`, `step` apart, with `features` each."""
    vectors, call = ks.ceil_div(features, width), 36
    if tensor.unit_axis == 1:
        return call + pixels * (3.7 * vectors + 2 * (features % width > 0) + 3.4 * (step > 1))
    if tensor.unit_axis is None:
        return call + pixels * vectors * 1.5 * width
    is_adjacent = step == 1 and pixels >= width
    return call + ks.round_up(pixels, width) * (4.9 * vectors + (0 if is_adjacent else 0.86 * features))


def _workers(device: ks.DeviceInfo, work: ks.Params | ks.TensorDesc, jobs: int) -> int:
    operations = work.operations if isinstance(work, ks.Params) else 0
    return (
        1 if work.nbytes < _SHAREABLE_BYTES and operations < _SHAREABLE_OPERATIONS else min(jobs, device.compute_units)
    )
