"""What can go wrong on a device."""

import re

_MOST_LOG_LINES = 40
# One misused built-in function brings dozens of these, which would bury the error.
_OVERLOAD_NOTES = re.compile(r"^opencl-c\.h:.*: note: .*\n(?: .*\n)*", re.MULTILINE)


class BuildError(RuntimeError):
    """A program did not compile, or its launch is malformed. The message holds the compiler's log."""

    kernel = ""  # the plugin whose plan it was

    @classmethod
    def from_log(cls, log: str) -> BuildError:
        lines = _OVERLOAD_NOTES.sub("", log).splitlines()
        rest = [f"(and {len(lines) - _MOST_LOG_LINES} more lines)"] if len(lines) > _MOST_LOG_LINES else []
        return cls("\n".join(["the program did not compile:", *lines[:_MOST_LOG_LINES], *rest]))


class NoDeviceError(RuntimeError):
    """There is no device to run on. The message says what to try."""


class StagingWarning(UserWarning):
    """An array had to be copied, as its own device cannot build OpenCL C."""


def no_room_for(nbytes: int) -> MemoryError:
    """In place of the error that each library has for an allocation that fails."""
    return MemoryError(f"the device has no room for {nbytes} more bytes")
