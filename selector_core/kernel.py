"""The Kernel that a plugin provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .device_info import DeviceInfo
from .key import ParamsKey
from .plan import Plan

# One setting of a kernel's tunable numbers, such as {"tile_rows": 6}.
type Variant = Mapping[str, int]

# The cost of a kernel that should run only when no other can.
LAST_RESORT = math.inf

PLUGIN_API_VERSION = 1


class Kernel(ABC):
    """One way to compute an operation. It keeps no state, and sees only problems that its key supports."""

    name: str
    key: ParamsKey
    operation: str = "conv"
    api_version: int = 1  # the plugin API that it was written for
    examples: Sequence[str] = ()  # problem lines for the conformance suite, beside those that it draws

    def decline(self, params: Any, device: DeviceInfo) -> str | None:
        """Why it cannot do this problem, with the offending value; None promises a correct result."""
        return None

    def variants(self, params: Any, device: DeviceInfo) -> Iterable[Variant]:
        """The settings that suit this problem. The cheapest is the default, and the tuner tries them all."""
        return [{}]

    @abstractmethod
    def cost(self, params: Any, device: DeviceInfo, variant: Variant) -> float:
        """The estimated seconds of its own launches, usually from `estimate_seconds`."""

    @abstractmethod
    def plan(self, params: Any, device: DeviceInfo, variant: Variant) -> Plan: ...
