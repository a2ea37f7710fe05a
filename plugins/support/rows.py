"""What is known of the rows that a kernel stages and writes. See rows.h."""

import selector_core as ks


def staging_constants(params: ks.ConvParams, channels: int, width: int) -> dict[str, ks.Constant]:
    """For a kernel that stages so many channels at a time."""
    return {"HAS_FEW_CHANNELS": params.input.unit_axis == params.input.rank - 1 and channels <= 4 <= width}


def group_constants(params: ks.ConvParams, width: int) -> dict[str, ks.Constant]:
    """For a kernel that stages and writes a group's features."""

    def has_vectors(tensor: ks.TensorDesc, features: int) -> bool:
        feature_axis = min(tensor.rank - 1, 1)  # a bias may have no other
        return tensor.unit_axis == feature_axis and tensor.layout.feature_block == 1 and features >= width

    written = [tensor for tensor in (params.output, params.epilogue.bias, params.epilogue.residual) if tensor]
    return staging_constants(params, params.group_inputs, width) | {
        "READS_WHOLE_VECTORS": has_vectors(params.input, params.group_inputs) and params.padding_mode == "zeros",
        "WRITES_WHOLE_VECTORS": all(has_vectors(tensor, params.group_outputs) for tensor in written),
    }
