"""A description of a device, and the time that work is expected to take on it."""

from dataclasses import dataclass

from .key import DeviceFeature
from .tensors import DType

# Nominal rates. They only rank kernels, and the same everywhere they keep selection reproducible.
_CPU_CYCLES_PER_SECOND = 3e9
_CPU_BYTES_PER_SECOND_PER_CORE = 20e9
_GPU_OPERATIONS_PER_SECOND_PER_UNIT = 25e9
_GPU_BYTES_PER_SECOND = 200e9
# NVIDIA counts whole multiprocessors as its units.
_NVIDIA_OPERATIONS_PER_SECOND_PER_UNIT, _NVIDIA_BYTES_PER_SECOND_PER_UNIT = 450e9, 22e9
_LAUNCH_SECONDS = 15e-6


@dataclass(frozen=True)
class DeviceInfo:
    """All that planning may know about a device, so that any device can be planned for anywhere."""

    name: str
    driver: str
    features: DeviceFeature
    compute_units: int
    vector_bytes: int  # of one work-item's vector register: 32 with AVX2, 64 with AVX-512, 4 on a GPU
    cache_bytes: int  # on a CPU, each core's second-level cache
    max_work_group_size: int
    max_allocation_bytes: int
    local_bytes: int = 32 << 10  # of a work-group; this is the least that OpenCL allows
    has_cold_weights: bool = False  # other layers run between calls, so the weights come from memory each time

    @property
    def is_cpu(self) -> bool:
        return DeviceFeature.CPU in self.features

    @property
    def vector_registers(self) -> int:
        return 32 if self.vector_bytes == 64 else 16

    def vector_width(self, dtype: DType) -> int:
        return max(self.vector_bytes // dtype.size, 1)

    @property
    def operations_per_second(self) -> float:
        """The float32 peak, counting a multiply-add as two operations."""
        if DeviceFeature.TENSOR_CORES in self.features:
            return self.compute_units * _NVIDIA_OPERATIONS_PER_SECOND_PER_UNIT
        if not self.is_cpu:
            return self.compute_units * _GPU_OPERATIONS_PER_SECOND_PER_UNIT
        return self.compute_units * _CPU_CYCLES_PER_SECOND * 4 * self.vector_width(DType.F32)

    @property
    def bytes_per_second(self) -> float:
        if DeviceFeature.TENSOR_CORES in self.features:
            return self.compute_units * _NVIDIA_BYTES_PER_SECOND_PER_UNIT
        return self.compute_units * _CPU_BYTES_PER_SECOND_PER_CORE if self.is_cpu else _GPU_BYTES_PER_SECOND


def estimate_seconds(device: DeviceInfo, operations: float, nbytes: float, efficiency: float = 1.0) -> float:
    """The time of a launch that moves `nbytes` and computes at `efficiency` times the float32 peak."""
    computing = operations / (device.operations_per_second * efficiency)
    return _LAUNCH_SECONDS + computing + nbytes / device.bytes_per_second
