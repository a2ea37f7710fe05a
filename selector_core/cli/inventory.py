"""The commands that list what is installed."""

from dataclasses import fields
from typing import Any

import typer

from ..key import ParamsKey, member_names
from ..registry import installed
from ..runtime import NoDeviceError
from ..runtime.devices import all_devices, default_device
from .output import AsJson, print_error, print_json, print_table


def devices(as_json: AsJson = False) -> None:
    """List the devices that can run kernels."""
    try:
        default = default_device()
    except NoDeviceError as error:
        if as_json:
            print_json([])
        print_error(str(error))
        raise typer.Exit(1) from None
    rows = [
        {
            "device": device.label,
            "name": device.info.name,
            "driver": device.info.driver,
            "compute_units": device.info.compute_units,
            "vector_bytes": device.info.vector_bytes,
            "features": member_names(device.info.features),
            "default": device.label == default.label,
        }
        for device in all_devices()
    ]
    if as_json:
        print_json(rows)
    else:
        print_table([column.replace("_", " ") for column in rows[0]], [list(map(_cell, row.values())) for row in rows])


def kernels(as_json: AsJson = False) -> None:
    """List the installed kernels, with their keys under --json, and the broken plugins."""
    registry = installed()
    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "operation": kernel.operation,
            "package": registry.packages[name],
            "key": {field.name: member_names(getattr(kernel.key, field.name)) for field in fields(ParamsKey)},
            "error": None,
        }
        for name, kernel in sorted(registry.kernels.items())
    ]
    rows += [
        {"name": b.name, "operation": None, "package": b.package, "key": None, "error": str(b)} for b in registry.broken
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(["kernel", "operation", "package", "input types", "needs"], map(_kernel_cells, rows))


def _kernel_cells(row: dict[str, Any]) -> list[str]:
    if row["error"]:
        return [row["name"], "", row["package"], row["error"], ""]
    types, needs = (_cell(row["key"][part]) for part in ("input_types", "device_features"))
    return [row["name"], row["operation"], row["package"], types, needs]


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    return " ".join(value) if isinstance(value, list) else str(value)
