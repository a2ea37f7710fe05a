"""The tuning file: readable JSON with a format version, replaced whole under a lock."""

import dataclasses
import functools
import json
import os
import shutil
import sys
import warnings
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

FORMAT = 1
PATH_VARIABLE = "KERNEL_SELECTOR_TUNING_FILE"

type Key = tuple[str, str, str, str]


class TuningWarning(UserWarning):
    """The tuning file could not be read or written. Results stay right."""


class NewerFormatError(ValueError):
    """A later release wrote the file, so this one must neither use it nor replace it."""


@dataclass(frozen=True)
class Entry:
    problem: str
    device: str
    driver: str
    options: str  # the force and deny lists, and the like, that it was tuned under
    kernel: str
    variant: Mapping[str, int]
    source: str  # a digest of the programs
    seconds: float

    @property
    def key(self) -> Key:
        return self.problem, self.device, self.driver, self.options


# Entries that could not be saved still serve this process.
_unsaved: dict[Key, Entry] = {}


def default_path() -> Path:
    path = os.environ.get(PATH_VARIABLE) or platformdirs.user_cache_path("kernel-selector") / "tuning.json"
    return Path(os.path.expanduser(path))  # unlike Path's, this takes "~name" as it is if there is no such user


def read(path: Path) -> dict[Key, Entry]:
    """The entries of a file, or ValueError with what is wrong with it."""
    try:
        content = json.loads(path.read_bytes(), parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise NewerFormatError(f"{path} has format {version}; this release reads up to {FORMAT}")
    if version != FORMAT or not isinstance(content.get("entries"), list):
        raise ValueError(f'{path} is not a tuning file; expected an object with "format": {FORMAT} and "entries"')
    entries = [_entry(fields, f"entry {number} of {path}") for number, fields in enumerate(content["entries"], 1)]
    return {entry.key: entry for entry in entries}


def current() -> Mapping[Key, Entry]:
    """The entries in force. A damaged file counts as empty, with one warning."""
    path = default_path()
    try:
        status = path.stat()
    except OSError:
        return _unsaved
    return {**_read_or_warn(path, status.st_ino, status.st_mtime_ns, status.st_size), **_unsaved}


def remember(entry: Entry) -> None:
    try:
        merge(default_path(), [entry])
        _unsaved.pop(entry.key, None)
    except (OSError, NewerFormatError) as error:
        _unsaved[entry.key] = entry
        _warn_once(default_path(), f"tuning results last only for this process: {error}")


def merge(path: Path, entries: Iterable[Entry]) -> None:
    """Add entries to a file. They replace those with the same key."""
    path = path.resolve()
    with _lock_for_writing(path):
        merged = _read_or_set_aside(path) | {entry.key: entry for entry in entries}
        content = {"format": FORMAT, "entries": [dataclasses.asdict(merged[key]) for key in sorted(merged)]}
        draft = path.with_name(f".{path.name}.new")
        draft.unlink(missing_ok=True)
        if path.exists():  # a private file's draft is private from the start
            draft.touch(0o600)
            shutil.copymode(path, draft)
        draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
        draft.replace(path)


def clear(path: Path) -> None:
    with _lock_for_writing(path.resolve()):
        _read_or_set_aside(path)  # so that nothing is deleted which this release cannot read
        path.unlink(missing_ok=True)


def _lock_for_writing(path: Path) -> AbstractContextManager[object]:
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not path.stat().st_mode & 0o222:
        raise PermissionError(f"{path} is read-only")
    return filelock.FileLock(path.with_name(f".{path.name}.lock"))


def _read_or_set_aside(path: Path) -> dict[Key, Entry]:
    try:
        return read(path) if path.exists() else {}
    except NewerFormatError:
        raise
    except ValueError as error:
        names = (path.with_name(f"{path.name}.damaged{number or ''}") for number in range(10**6))
        kept = path.rename(next(name for name in names if not name.exists()))
        _warn_once(path, f"{error}. It is kept as {kept}")
        return {}


@functools.lru_cache(maxsize=1)
def _read_or_warn(path: Path, *version: int) -> dict[Key, Entry]:
    try:
        return read(path)
    except (OSError, ValueError) as error:
        _warn_once(path, f"ignoring the tuning file: {error}")
        return {}


_warned_of: set[Path] = set()


def _warn_once(path: Path, message: str) -> None:
    if path.resolve() not in _warned_of:
        _warned_of.add(path.resolve())
        warnings.warn(message, TuningWarning, stacklevel=2)


def _entry(fields: Any, where: str) -> Entry:
    names = [field.name for field in dataclasses.fields(Entry)]
    for name in names:
        if not (isinstance(fields, dict) and _is_valid(name, fields.get(name))):
            raise ValueError(f"{where} has no valid {name!r}")
    return Entry(**{name: fields[name] for name in names})


def _is_valid(name: str, value: Any) -> bool:
    if name == "variant":
        return isinstance(value, dict) and all(isinstance(each, int) for each in value.values())
    if name == "seconds":
        return isinstance(value, int | float) and 0 <= value <= sys.float_info.max
    return isinstance(value, str)
