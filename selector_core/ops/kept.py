"""Arrays that stay on a device from call to call, as they are and packed. All who use the same ones share them."""

import weakref
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from ..params import Params
from ..runtime import Buffer, Device
from ..runtime.executable import Executable
from ..tensors import DType
from . import operands


@dataclass(frozen=True, eq=False)
class Kept:
    buffers: dict[str, Buffer]
    sources: object = None  # the uploads and the packing behind them, which are shared only while they are held


@dataclass(frozen=True, eq=False)
class _Upload:
    buffer: Buffer
    array: np.ndarray  # which stays alive, so that no other array gets its address


_uploads = weakref.WeakValueDictionary[Hashable, _Upload]()
_packings = weakref.WeakValueDictionary[Hashable, Kept]()


def keep(params: Params, executable: Executable, arrays: Mapping[str, np.ndarray]) -> Kept:
    """The buffers for those of a problem's tensors that `arrays` has. The arrays must never change."""
    if params.limited_parameters:
        if loose := set(params.limited_parameters) - arrays.keys():
            raise ValueError(f"the {min(loose)} of {params} must be constants, so that their values can be checked")
        params.check_values(arrays)
    device, tensors = executable.device, params.tensors
    uploads = {name: _uploaded(array, tensors[name].dtype, device) for name, array in arrays.items() if name in tensors}
    buffers = {name: upload.buffer for name, upload in uploads.items()}
    if not executable.plan.packed:
        return Kept(buffers, uploads)
    # The small parameters beside the weights are often made anew, with the same values.
    read = [uploads[name] if name == "weights" else arrays[name].tobytes() for name in executable.packed_parameters]
    key = device, executable.packing_key, *read
    packed = _packings.get(key) or _packings.setdefault(key, Kept(executable.pack(buffers)))
    return Kept(buffers | packed.buffers, (uploads, packed))


def _uploaded(array: np.ndarray, dtype: DType, device: Device) -> _Upload:
    key = device, array.ctypes.data, array.shape, array.strides, array.dtype, dtype
    if not (upload := _uploads.get(key)):
        kind, placed, _ = operands.place(np.require(array, dtype.numpy, "C"), "weights", device)
        upload = _uploads[key] = _Upload(kind.buffer(placed, device), array)
    return upload
