"""Compiling many programs at once. A driver compiles one at a time in a process, so others share the work."""

from __future__ import annotations

import bisect
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterable

from . import compiler, program_cache
from .driver import bundled_driver
from .interface import BuildError, Device
from .program import Program
from .progress import tracked

_PROGRAMS_PER_HELPER, _MOST_HELPERS = 3, 7  # each takes 0.3 s to start, and 100 MB


def compile_ahead(device: Device, programs: Iterable[Program]) -> None:
    """Compile those that are not stored yet, starting while `programs` makes more. Errors wait for their use."""
    waiting: list[Program] = []  # the longest is taken first, so that all end together
    seen, helpers = set[str](), list[threading.Thread]()
    most_helpers = min(len(os.sched_getaffinity(0)) - 1, _MOST_HELPERS) if device.can_use_helpers else 0
    try:
        for program in programs:
            if program.text not in seen and not program_cache.holds(device.info, program.text):
                bisect.insort(waiting, program, key=lambda each: len(each.text))
                if len(helpers) < min(len(waiting) // _PROGRAMS_PER_HELPER, most_helpers):
                    helpers.append(threading.Thread(target=_help, args=(device, waiting)))
                    helpers[-1].start()
            seen.add(program.text)
        for left in tracked(range(len(waiting), 0, -1), "Compiling") if len(waiting) > 1 else ():
            if len(waiting) == left:  # or else a helper took this step
                with contextlib.suppress(BuildError, IndexError):
                    device.build(waiting.pop())
    finally:
        waiting.clear()
        for helper in helpers:
            helper.join()


def _help(device: Device, waiting: list[Program]) -> None:
    """If the process fails, its program is compiled when it is used."""
    command = [sys.executable, "-I", "-S", compiler.__file__, device.info.name, device.info.driver]
    driver, pipe = bundled_driver(), subprocess.PIPE
    environment = os.environ | ({"LD_LIBRARY_PATH": str(driver.parent)} if driver else {})
    with (
        contextlib.suppress(IndexError, OSError, EOFError, pickle.UnpicklingError),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment) as process,
    ):
        assert process.stdin
        assert process.stdout
        while text := waiting.pop().text:
            pickle.dump(text, process.stdin)
            process.stdin.flush()
            if binary := pickle.load(process.stdout):
                program_cache.store(device.info, text, binary)
