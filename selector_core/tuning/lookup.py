"""Between tuning entries and selection's candidates."""

import hashlib
from dataclasses import replace

from ..device_info import DeviceInfo
from ..params import Params
from ..report import Candidate
from ..runtime import BuildError
from ..runtime.program import assemble
from ..selection import Options, Selector
from . import store


def entry_for(params: Params, device: DeviceInfo, options: Options, winner: Candidate, seconds: float) -> store.Entry:
    key = _key(params, device, options)
    return store.Entry(*key, winner.name, dict(winner.variant), _source_digest(winner, device), seconds)


def tuned_candidate(selector: Selector, params: Params, default: Candidate) -> Candidate | None:
    """The stored winner, if its kernel is still there, still offers that variant, and has not changed."""
    entries, device = store.current(), selector.device
    # What was tuned without restrictions also holds under them, if it is still allowed.
    for options in dict.fromkeys([selector.options, Options()]) if entries else ():
        entry = entries.get(_key(params, device, options))
        kernel = entry and selector.registry.kernels.get(entry.kernel)
        if not (entry and kernel and kernel.operation == params.operation):
            continue
        timed_as = {"packs_every_call": options.packs_every_call, "cold_weights": options.cold_weights}
        kept = replace(selector, options=replace(selector.options, **timed_as))  # type: ignore[arg-type]
        found = kept.offered(kernel, params, entry.variant)
        if found is None or _source_digest(found, device) != entry.source:
            continue
        if kept.options == selector.options:
            return found
        # It was timed with its weights packed and in the cache, so other calls take it only if those are no larger.
        if found.packed_bytes <= default.packed_bytes:
            return selector.offered(kernel, params, entry.variant)
    return None


def _key(params: Params, device: DeviceInfo, options: Options) -> store.Key:
    return (
        str(params),
        f"{device.name}, {device.compute_units} units of {device.vector_bytes} bytes",
        device.driver,
        str(options),
    )


def _source_digest(candidate: Candidate, device: DeviceInfo) -> str:
    launches = [*candidate.plan.packing, *candidate.plan.launches]
    try:
        texts = [
            assemble(launch, device, shares_host_memory=True).text
            for launch in launches
            if launch.kernel == candidate.name
        ]
    except BuildError:
        return ""
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]
