"""A wholly new operation, with its own Params, reference and kernel."""

from dataclasses import dataclass

import selector_core as ks

SOURCE = ks.Source(
    "negate.cl",
    """
    #include "tensor.h"
    kernel void negate(PARAMETERS) {
        const Args args = ARGS;
        const Run element = element_at(unravel(get_global_id(0), args.output.size));
        write_reals(args.output, element, -read_reals(args.input, element));
    }
    """,
)


@dataclass(frozen=True)
class NegateParams(ks.Params):
    operation = "negate"

    input: ks.TensorDesc
    output: ks.TensorDesc

    @property
    def inputs(self):
        return {"input": self.input}

    @property
    def outputs(self):
        return {"output": self.output}

    def __str__(self):
        return ks.write_line(self.operation, x=ks.write_tensor(self.input), out=ks.write_tensor(self.output))

    @classmethod
    def from_fields(cls, fields):
        return cls(fields.tensor("x"), fields.tensor("out"))


class Negation(ks.testing.Operation):
    params = NegateParams

    def draw(self, draws):
        shape = (1, draws.size("features"), draws.size("width"))
        x = draws.tensor("input", draws.dtype("input", draws.key.input_types), shape, draws.key.input_layouts)
        return NegateParams(x, x.packed())

    def reference(self, params, data, kind):
        return {"output": ks.testing.Expected.exactly(-data["input"])}


class Negate(ks.Kernel):
    name = "negate"
    operation = "negate"
    key = ks.ParamsKey([ks.DType.F32], [], [ks.DType.F32], [ks.Layout.BFYX], [ks.Layout.BFYX])

    def cost(self, params, device, variant):
        return ks.estimate_seconds(device, params.operations, params.nbytes)

    def plan(self, params, device, variant):
        return ks.Plan(
            [ks.Launch(SOURCE, "negate", (params.output.size,), None, params.constants(), params.arguments())]
        )


@ks.hookimpl
def register_operations():
    return [Negation()]


@ks.hookimpl
def register_kernels():
    return [Negate()]
