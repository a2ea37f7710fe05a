"""Reorders around a kernel that cannot read or write the caller's memory order."""

from dataclasses import replace

from .key import Feature, ParamsKey
from .params import Params, ReorderParams
from .plan import Delegate, Plan
from .tensors import Layout, TensorDesc


def adapt(params: Params, key: ParamsKey, allow_reorder: bool) -> Params:
    """The problem with its tensors in layouts that `key` supports, as far as that can be done."""
    allow_reorder = allow_reorder and not isinstance(params, ReorderParams)
    changes = {}
    for tensors, supported in (params.inputs, key.input_layouts), (params.outputs, key.output_layouts):
        for name, tensor in tensors.items():
            if tensor.rank <= 2 or (tensor.layout in supported and _view_is_supported(tensor, key)):
                continue
            layouts = [layout for layout in Layout if layout in supported and layout.suits(tensor.rank)]
            forms = [tensor.relabelled(layout) for layout in layouts]
            if allow_reorder:
                layouts.sort(key=lambda layout: layout is not tensor.packed().layout)
                forms += [TensorDesc.dense(tensor.dtype, tensor.shape, layout) for layout in layouts]
            changes[name] = next((form for form in forms if form and _view_is_supported(form, key)), tensor)
    return params.with_tensors(**changes) if changes else params


def with_reorders(plan: Plan, adapted: Params, original: Params) -> Plan:
    """A plan for the `original` problem, from a plan for what `adapt` made of it."""
    theirs, ours = original.tensors, adapted.tensors
    copies = {name: f"reordered_{name}" for name in ours if theirs[name].relabelled(ours[name].layout) != ours[name]}
    if not copies:
        return plan
    before = [
        Delegate(ReorderParams(theirs[name], ours[name]), {"input": name, "output": copies[name]})
        for name in original.inputs
        if name in copies
    ]
    after = [
        Delegate(ReorderParams(ours[name], theirs[name]), {"input": copies[name], "output": name})
        for name in original.outputs
        if name in copies
    ]
    return replace(
        plan,
        steps=[*before, *(step.renamed(copies) for step in plan.steps), *after],
        scratch={
            **plan.scratch,
            **{copy: len(ours[name].span) * ours[name].dtype.size for name, copy in copies.items()},
        },
        # Kernels may count on zeros in the features that only fill up an aligned layout.
        cleared=[
            *plan.cleared,
            *(copy for name, copy in copies.items() if len(ours[name].span) > ours[name].size),
        ],
    )


def _view_is_supported(tensor: TensorDesc, key: ParamsKey) -> bool:
    needed = Feature.where(offset=tensor.offset, pitches=tensor.has_pitches)
    return all(feature in key.features for feature in needed)
