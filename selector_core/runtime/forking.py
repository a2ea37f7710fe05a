"""Refusing work in a forked child, where a driver has lost its threads and may hang."""

import functools
import os

_has_inherited_a_driver = False


@functools.cache
def note_device() -> None:
    if hasattr(os, "register_at_fork"):  # Windows cannot fork
        os.register_at_fork(after_in_child=lambda: globals().update(_has_inherited_a_driver=True))


def check_not_forked() -> None:
    if _has_inherited_a_driver:
        raise RuntimeError(
            "this process was forked after its parent had opened a device, which OpenCL drivers do not survive. "
            'Start it with "spawn" instead: multiprocessing.get_context("spawn").'
        )
