"""The CPU's multiply-add peak, and how time and memory grow with the image. Run `python -m benchmarks.limits`."""

import functools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import selector_core as ks
from selector_core.runtime.devices import default_device
from selector_core.runtime.executable import Executable
from selector_core.tuning.measuring import time_round

from .engines import ours
from .layers import TABLE, Layer, read_table
from .tables import print_header, print_row

_CHAINS, _STEPS, _ROUNDS = 12, 1_000_000, 7
_PEAK = """
kernel void peak(PARAMETERS) {
    const Args args = ARGS;
    VECTOR(float) sums[CHAINS];
    UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = i;
    for (long step = 0; step < args.steps; step++)
        UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = fma(sums[i], args.factor, args.factor);
    UNROLL for (int i = 0; i < CHAINS; i++) args.sums[get_global_id(0) * CHAINS + i] = sums[i];
}
"""


def peak_operations_per_second() -> float:
    device = default_device()
    cores, width = device.info.compute_units, device.info.vector_width(ks.DType.F32)
    arguments: dict[str, ks.Argument] = {"steps": _STEPS, "factor": 0.5, "sums": ks.Pointer("sums", "VECTOR(float)")}
    constants = {"WIDTH": width, "CHAINS": _CHAINS}
    launch = ks.Launch(ks.Source("peak.cl", _PEAK), "peak", (cores,), (1,), constants, arguments)
    executable = Executable(ks.Plan([launch], scratch={"sums": cores * _CHAINS * width * 4}), device, (), ())
    seconds = min(time_round(functools.partial(executable.run, {})) for _ in range(_ROUNDS))
    return 2 * cores * width * _CHAINS * _STEPS / seconds


def seconds_and_scratch(layer: Layer) -> tuple[float, int]:
    """Of a channels-first call. The bytes are all that it allocates beside its result."""
    [run] = ours(layer, *layer.arrays(), False)
    run()
    tracemalloc.start()
    with ThreadPoolExecutor(1) as new_thread:  # which has no scratch yet
        result_bytes = new_thread.submit(run).result().nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(time_round(run) for _ in range(_ROUNDS)), peak - result_bytes


def main() -> None:
    print(f"The multiply-add peak is {peak_operations_per_second() / 1e9:.0f} GFLOP/s.\n")
    print_header("family", "layer", "ms", "at 10 times the pixels", "scratch, KB", "at 10 times the pixels")
    for layer in {layer.family: layer for layer in reversed(read_table(TABLE))}.values():
        layer = replace(layer, size=(4 * layer.size[0], *layer.size[1:]))  # so that a call's fixed cost is small
        larger = replace(layer, size=(10 * layer.size[0], *layer.size[1:]))
        seconds, scratch = zip(*map(seconds_and_scratch, (layer, larger)), strict=True)
        print_row(layer.family, layer.name, *(f"{s * 1e3:.2f}" for s in seconds), *(f"{n >> 10}" for n in scratch))


if __name__ == "__main__":
    main()
