"""Arrays, sparse matrices and tensors. A library is imported only to build a value of its own."""

from __future__ import annotations

import base64
import re
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from grader.sandbox.guest.codec.parts import Parts

PLAIN_DTYPE = re.compile(r"[<>|][biufcSUMm]\d{1,9}(\[\w{1,12}\])?")
SPARSE_FORMATS = ("coo", "csr", "csc", "lil", "dok")
# An empty or a sparse array costs its sender nothing, however many rows it claims.
LONGEST_EMPTY_AXIS, LONGEST_SPARSE_AXIS = 10**5, 10**7


class Raw:
    """The bytes of an array."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self.size = array.nbytes

    def as_text(self) -> str:
        return base64.b64encode(self._array.tobytes()).decode()


class TensorDtype(str):
    """Stands for a dtype of torch's, such as "torch.float32", in a Python that has no torch."""


def is_tensor_copy(value: Any) -> bool:
    """Whether it is an array that stands for a tensor, in a Python that has no torch."""
    return type(value).__name__ == "TensorCopy"


def split(value: Any) -> Parts | None:
    """Return the value as Parts, or None if it is not of numpy, scipy or torch."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray):
        if is_tensor_copy(value):
            needs_gradient = value.requires_grad and value.dtype.kind in "fc"
            return Parts("tensor", numpy.asarray(value), value.tensor_dtype, needs_gradient)
        if "numpy.ma" in sys.modules and isinstance(value, numpy.ma.MaskedArray):
            return Parts("masked", value.data, numpy.ma.getmaskarray(value))
        return _split_array(numpy.asarray(value))
    if numpy and isinstance(value, numpy.generic):
        return Parts("scalar", numpy.asarray(value))
    if numpy and isinstance(value, numpy.dtype):
        return Parts("dtype", numpy.empty(0, value))
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        return _split_tensor(value)
    if isinstance(value, TensorDtype) or (
        "torch" in sys.modules and isinstance(value, sys.modules["torch"].dtype)
    ):
        return Parts("tensor_dtype", str(value))
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        entries = value.tocoo()
        is_matrix = type(value).__name__.endswith("matrix")
        return Parts("sparse", entries.data, entries.row, entries.col, value.shape, value.format, is_matrix)
    return None


def _split_array(array: Any) -> Parts:
    if array.dtype.names:
        return Parts("records", list(array.dtype.names), [array[name] for name in array.dtype.names])
    if PLAIN_DTYPE.fullmatch(array.dtype.str):
        return Parts("array", Raw(array), array.dtype.str, list(array.shape))
    return Parts("objects", array.ravel().tolist(), list(array.shape))


def _split_tensor(tensor: Any) -> Parts:
    dtype = str(tensor.dtype).rpartition(".")[2]
    plain = tensor.detach().cpu().to_dense().resolve_conj().resolve_neg()
    # numpy has no bfloat16, and float32 holds it exactly.
    return Parts(
        "tensor", (plain.float() if dtype == "bfloat16" else plain).numpy(), dtype, tensor.requires_grad
    )


def _array(content: str, dtype: str, shape: list[int]) -> Any:
    import numpy as np

    if not PLAIN_DTYPE.fullmatch(dtype):
        raise ValueError("not a plain dtype")
    return _shaped(np.frombuffer(bytearray(base64.b64decode(content)), dtype), shape)


def _objects(items: list[Any], shape: list[int]) -> Any:
    import numpy as np

    array = np.empty(len(list.copy(items)), dtype=object)
    for index, item in enumerate(items):
        array[index] = item
    return _shaped(array, shape)


def _shaped(flat: Any, shape: list[int]) -> Any:
    array = flat.reshape(shape)
    rows = 1
    for length in array.shape:
        rows *= length or 1
    if rows > max(array.size, LONGEST_EMPTY_AXIS):
        raise ValueError("too long for its size")
    return array


def only_array(part: Any) -> Any:
    """Return `part` if it is an array, and raise ValueError otherwise.

    Libraries expand whatever they are given, and a forged part could be a range of any length.
    """
    import numpy as np

    if not isinstance(part, np.ndarray):
        raise ValueError("not an array")
    return part


def _records(names: list[str], columns: list[Any]) -> Any:
    import numpy as np

    arrays = [only_array(column) for column in list.copy(columns)]
    return np.asarray(np.rec.fromarrays(arrays, names=names))  # type: ignore[call-overload]


def _masked(data: Any, mask: Any) -> Any:
    import numpy as np

    return np.ma.MaskedArray(only_array(data), only_array(mask))  # type: ignore[no-untyped-call]


def _tensor(array: Any, dtype: str, requires_grad: bool) -> Any:
    try:
        import torch
    except ImportError:
        # Only the course's own Python has torch.
        return tensor_copy(array, dtype, requires_grad)
    tensor = torch.from_numpy(array)
    return (tensor.bfloat16() if dtype == "bfloat16" else tensor).requires_grad_(requires_grad)


def tensor_copy(array: Any, dtype: str, requires_grad: bool = False) -> Any:
    """Return an array that stands for a tensor, and arrives in a kernel as one."""
    copy = only_array(array).view(_tensor_copy_class())
    copy.tensor_dtype, copy.requires_grad = dtype, requires_grad
    return copy


def _tensor_dtype(name: str) -> Any:
    try:
        import torch
    except ImportError:
        return TensorDtype(name)
    return next(each for each in vars(torch).values() if type(each) is torch.dtype and str(each) == name)


@cache
def _tensor_copy_class() -> type:
    import numpy as np

    class TensorCopy(np.ndarray):  # type: ignore[type-arg]
        def __array_finalize__(self, source: Any) -> None:
            """What is computed from a tensor is a tensor too."""
            self.tensor_dtype = getattr(source, "tensor_dtype", "")
            self.requires_grad = getattr(source, "requires_grad", False)

    return TensorCopy


def _sparse(data: Any, rows: Any, columns: Any, shape: Any, layout: str, is_matrix: bool) -> Any:
    from scipy import sparse

    if len(shape) > 2 or max(shape) > LONGEST_SPARSE_AXIS:
        raise ValueError("too long for its size")
    places = (only_array(rows), only_array(columns))[-len(shape) :]
    entries = (sparse.coo_matrix if is_matrix else sparse.coo_array)((only_array(data), places), shape=shape)
    is_affordable = layout in SPARSE_FORMATS and (layout != "lil" or shape[0] <= LONGEST_EMPTY_AXIS)
    return entries.asformat(layout if is_affordable else "csr")


BUILDERS: dict[str, Callable[..., Any]] = {
    "array": _array,
    "objects": _objects,
    "records": _records,
    "masked": _masked,
    "scalar": lambda array: only_array(array).reshape(())[()],
    "dtype": lambda array: only_array(array).dtype,
    "tensor": _tensor,
    "tensor_dtype": _tensor_dtype,
    "sparse": _sparse,
}
