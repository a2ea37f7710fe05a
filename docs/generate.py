"""Rewrites the parts of the docs that come from the code: `python -m docs.generate`."""

import re
from collections.abc import Iterable
from pathlib import Path

import selector_core as ks
from selector_core.activations import FUNCTIONS
from selector_core.key import member_names
from selector_core.registry import installed
from selector_onnx import lowering

ROOT = Path(__file__).parents[1]
# A part is named by a file's path, or is one of the tables below.
_PART = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
_LANGUAGES = {".py": "python", ".cl": "c", ".toml": "toml"}


def support_table() -> str:
    registry = installed()
    kernels = [kernel for name, kernel in registry.kernels.items() if registry.packages[name] == "kernel-selector"]
    kernels.sort(key=lambda kernel: (kernel.operation, kernel.name))
    kinds = ks.DeviceFeature.CPU, ks.DeviceFeature.GPU
    groups = [[kernel for kernel in kernels if kind in kernel.key.device_features] for kind in kinds]
    for_any = [kernel for kernel in kernels if not kernel.key.device_features]
    return "\n".join(map(_keys_table, [*groups, for_any]))


def _keys_table(kernels: list[ks.Kernel]) -> str:
    rows = [["operation", *(kernel.operation for kernel in kernels)]]
    for part in "device_features", "input_types", "weights_types", "output_types":
        rows.append([part.replace("_", " "), *(" ".join(member_names(getattr(k.key, part))) for k in kernels)])
    for layout in ks.Layout:
        sides = [{"in": kernel.key.input_layouts, "out": kernel.key.output_layouts} for kernel in kernels]
        rows.append(
            [f"`{layout}`", *(" ".join(name for name, held in side.items() if layout in held) for side in sides)]
        )
    for feature, name in zip(ks.Feature, member_names(ks.Feature), strict=True):
        rows.append([name, *("yes" * (feature in kernel.key.features) for kernel in kernels)])
    return _table(["", *(kernel.name for kernel in kernels)], rows)


def activation_table() -> str:
    plain = [name for name, function in FUNCTIONS.items() if function.formula == f"{name}(v)"]
    rows = [
        [
            f"`{name}`",
            ", ".join(f"{key}={value:g}" for key, value in function.defaults.items()),
            f"`{function.formula}`",
        ]
        for name, function in FUNCTIONS.items()
        if name not in plain
    ]
    return _table(["name", "parameters", "value"], [*rows, [" ".join(f"`{name}`" for name in plain), "", "as named"]])


def operator_table() -> str:
    kinds = {
        "Convolution and `matmul`": lowering.products,
        "Pooling and resampling": lowering.resampling,
        "Normalising": lowering.normalizing,
        "`elementwise`": lowering.arithmetic,
        "`elementwise`, or an epilogue": lowering.quantizing,
        "None, or a copy": lowering.views,
    }
    return _table(["Kernels", "Operators"], ([kind, ", ".join(sorted(each.LOWERINGS))] for kind, each in kinds.items()))


def regenerated(page: Path) -> str:
    def fill(match: re.Match[str]) -> str:
        tables = {"support": support_table, "activations": activation_table, "operators": operator_table}
        path = ROOT / match[2]
        text = tables[match[2]]() if match[2] in tables else f"```{_LANGUAGES[path.suffix]}\n{path.read_text()}```\n"
        return match[1] + text + match[3]

    return _PART.sub(fill, page.read_text(encoding="utf-8"))


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    for page in ROOT.glob("docs/*.md"):
        page.write_text(regenerated(page), encoding="utf-8")
