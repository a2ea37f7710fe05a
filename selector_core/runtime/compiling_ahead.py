"""Compiling many programs at once. A driver compiles one at a time in a process, so others share the work."""

import bisect
import contextlib
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from . import program_cache
from .device import Device
from .errors import BuildError
from .helper import helper_process
from .program import Program
from .progress import tracked

_PROGRAMS_PER_HELPER, _MOST_HELPERS = 3, 7  # each takes 0.3 s to start, and 100 MB


def compile_ahead(device: Device, programs: Iterable[Program]) -> None:
    """Compile those that are not stored, while `programs` makes more. Errors wait for their use."""
    waiting: list[Program] = []  # the longest is taken first, so that all end together
    seen, helpers = set[str](), 0
    most_helpers = min((os.process_cpu_count() or 1) - 1, _MOST_HELPERS) if device.can_use_helpers else 0
    with ThreadPoolExecutor(_MOST_HELPERS) as threads:
        try:
            for program in (each for each in programs if each.text not in seen):
                seen.add(program.text)
                if not program_cache.holds(device.info, program.text):
                    bisect.insort(waiting, program, key=lambda each: len(each.text))
                if helpers < min(len(waiting) // _PROGRAMS_PER_HELPER, most_helpers):
                    helpers += 1
                    threads.submit(_help, device, waiting)
            for left in tracked(range(len(waiting), 0, -1), "Compiling") if len(waiting) > 1 else ():
                if len(waiting) == left:  # or else a helper took this step
                    with contextlib.suppress(BuildError, IndexError):
                        device.build(waiting.pop())
        finally:
            waiting.clear()


def _help(device: Device, waiting: list[Program]) -> None:
    """It stops at a failure, and that program is compiled when it is used."""
    with contextlib.suppress(IndexError), helper_process(device.info) as compile_there:
        while binary := compile_there(text := waiting.pop().text):
            program_cache.store(device.info, text, binary)
