"""Compiled programs in the user's cache folder: a file for each, which starts with a checksum.

Files are written whole and then renamed, so writers need no lock. Whatever is wrong with a file or the folder, the
program is just compiled again.
"""

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path

import numpy as np
import platformdirs

from ..device_info import DeviceInfo

MOST_BYTES = 512 << 20
TARGET_VARIABLE = "CL_CONFIG_CPU_TARGET_ARCH"
_CHECKSUM_BYTES = 32


def folder() -> Path:
    return platformdirs.user_cache_path("kernel-selector") / "programs"


def holds(device: DeviceInfo, text: str) -> bool:
    return os.path.isfile(_path(device, text))


def read(device: DeviceInfo, text: str) -> bytes | None:
    if not os.path.isfile(path := _path(device, text)):
        return None
    with contextlib.suppress(OSError), path.open("rb") as file:
        checksum, binary = file.read(_CHECKSUM_BYTES), file.read()
        if _is_private(os.fstat(file.fileno())) and checksum == _checksum(path, binary):
            with contextlib.suppress(OSError):  # the folder may be read-only
                os.utime(path)
            return binary
    return None


def store(device: DeviceInfo, text: str, binary: bytes) -> None:
    path = _path(device, text)
    with contextlib.suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:  # which only its owner can read
            draft.write(_checksum(path, binary) + binary)
        trim(MOST_BYTES)
        os.replace(draft.name, path)


def files() -> dict[str, os.stat_result]:
    """With the drafts of writers that were killed, which so get trimmed too."""
    found = {}
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder()) as entries:
        for entry in filter(os.DirEntry.is_file, entries):
            with contextlib.suppress(FileNotFoundError):
                found[entry.path] = entry.stat()
    return found


def trim(most_bytes: int) -> None:
    """Keep those that were used last."""
    for path, status in sorted(files().items(), key=lambda item: -item[1].st_mtime):
        if (most_bytes := most_bytes - status.st_size) <= 0:
            Path(path).unlink(missing_ok=True)


def _is_private(status: os.stat_result) -> bool:
    """A binary is code that this process will run, so nobody else may have written it."""
    return os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _path(device: DeviceInfo, text: str) -> Path:
    """Programs have no build options: the text holds all their settings."""
    key = "\0".join([device.name, device.driver, _instruction_sets() if device.is_cpu else "", text])
    return folder() / hashlib.sha256(key.encode()).hexdigest()


@functools.cache
def _instruction_sets() -> str:
    """Virtual machines give different CPUs the same name, and may share a home folder.

    Intel's driver can be told another target, and keeps to that of a binary once it has loaded one.
    """
    return str(np.show_config("dicts")["SIMD Extensions"]) + os.environ.get(TARGET_VARIABLE, "")


def _checksum(path: Path, binary: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + binary).digest()
