"""Arrays in and out: NumPy's, and those of any library that has the buffer protocol or DLPack."""

import numbers
from typing import Any

from . import _native
from ._optional import is_instance, require
from .errors import ArgumentError

MAX_EXACT_INTEGER = 2**53

DEVICE_TYPES = {
    "bool": "OpenclBoolValue",
    "float16": "OpenclFloat16Value",
    "float32": "OpenclFloat32Value",
    "float64": "OpenclFloatValue",
    "complex64": "OpenclComplex32Value",
    "complex128": "OpenclComplexValue",
    **{f"{sign}int{bits}": f"Opencl{f'{sign}int'.title()}{bits}Value" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
PLAIN_TYPES = {"bool": "BoolValue", "float32": "Float32Value", "float64": "FloatValue"}
DTYPES = {ty: dtype for types in (DEVICE_TYPES, PLAIN_TYPES) for dtype, ty in types.items()}


def is_array(thing: object) -> bool:
    """Whether it holds numbers for NumPy to read, and is not one number."""
    if isinstance(thing, numbers.Number | str | bytes) or is_instance(thing, "numpy", "generic"):
        return False
    if hasattr(thing, "__array__") or hasattr(thing, "__dlpack__"):
        return True
    return isinstance(thing, memoryview) or is_instance(thing, "array", "array")


def exact_float(number: Any) -> float:
    if isinstance(number, numbers.Integral) and abs(int(number)) > MAX_EXACT_INTEGER:
        raise ArgumentError(f"a float cannot hold {number} exactly\nhelp: give it as text, or as a float")
    return float(number)


def to_ndarray(array: Any) -> Any:
    """A view of an array's numbers, which lie row after row."""
    numpy = require("numpy")
    if is_instance(array, "numpy.ma", "MaskedArray") and array.mask.any():
        raise ArgumentError("the array has masked elements\nhelp: give `array.filled(0)`")
    if is_instance(array, "pandas", "DataFrame") and all(dtype.kind in "biuf" for dtype in array.dtypes):
        # A whole frame gives objects if it has nullable columns, or Booleans beside numbers.
        cells = array.to_numpy()
        if cells.dtype.kind == "O":
            cells = numpy.stack([column.to_numpy() for _, column in array.items()], axis=1)
        array = numpy.ascontiguousarray(cells)
    elif is_instance(array, "pandas", "DataFrame", "Series") or is_instance(array, "polars", "DataFrame", "Series"):
        array = numpy.ascontiguousarray(array.to_numpy())
    elif is_instance(array, "torch", "Tensor"):
        # NumPy has no bfloat16, and float32 holds each exactly.
        tensor = array.float() if array.dtype == require("torch").bfloat16 else array
        array = numpy.from_dlpack(tensor.detach().cpu())
    elif hasattr(array, "__dlpack__") and not hasattr(array, "__array__"):
        array = numpy.from_dlpack(array)
    if getattr(array, "null_count", 0):
        raise ArgumentError("the array has nulls")
    try:
        array = numpy.asarray(array)
    except ValueError as error:
        raise ArgumentError(f"the rows must be equally long: {error}") from None
    if array.dtype.name not in DEVICE_TYPES or not array.dtype.isnative:
        raise TypeError(f"expected an array of numbers, but its elements are {array.dtype}")
    if not array.flags.c_contiguous:
        raise ArgumentError("the array is not contiguous, row after row\nhelp: give `numpy.ascontiguousarray(array)`")
    return array


def bytes_of(array: Any) -> Any:
    return array.reshape(-1).view("uint8")


def device_value(array: Any) -> _native.Value:
    """A copy with the same shape and the same type of element."""
    return _native.array_value(bytes_of(array), DEVICE_TYPES[array.dtype.name], list(array.shape) or [1])


def flat_value(array: Any) -> _native.Value:
    """A copy as a plain vector. Halves become singles, and integers doubles."""
    if array.dtype.kind == "c":
        raise TypeError("expected real numbers, but got complex ones")
    if array.dtype.kind in "iu" and array.size:
        exact_float(max(int(array.max()), -int(array.min())))
    if array.dtype.name not in PLAIN_TYPES:
        array = array.astype("float32" if array.dtype.kind == "f" else "float64")
    elements = bytes_of(array) if array.dtype.kind == "b" else require("numpy").require(array.reshape(-1), None, "A")
    return _native.array_value(elements, PLAIN_TYPES[array.dtype.name], [array.size])


def to_numpy(value: _native.Value) -> Any:
    """A read-only view of a value's numbers."""
    data, ty, shape = _native.array_of(value)
    return require("numpy").frombuffer(data, DTYPES[ty]).reshape(shape)
