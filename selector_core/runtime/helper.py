"""Another process that compiles for a device."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator

from ..device_info import DeviceInfo
from . import compiler
from .driver import bundled_driver


@contextlib.contextmanager
def helper_process(device: DeviceInfo) -> Iterator[Callable[[str], bytes]]:
    """Gives a function from a program's text to its binary, which is empty if the program or the process fails."""
    command = [sys.executable, "-I", "-S", compiler.__file__, device.name, device.driver]
    driver, pipe, process = bundled_driver(), subprocess.PIPE, None
    environment = os.environ | ({"LD_LIBRARY_PATH": str(driver.parent)} if driver else {})

    def compile_there(text: str) -> bytes:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            if process and process.stdin and process.stdout:
                pickle.dump(text, process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
        return b""

    with contextlib.suppress(BrokenPipeError), contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            started = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
            process = stack.enter_context(started)
        yield compile_there
