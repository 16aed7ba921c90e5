"""Devices, and hand-written OpenCL kernels on NumPy's arrays."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _arrays, _native
from ._optional import require
from ._values import plain
from .errors import ArgumentError


class Device(NamedTuple):
    """An OpenCL device."""

    number: int
    """What names it, wherever a device is asked for."""
    name: str
    platform: str
    kind: str
    """`"gpu"`, `"cpu"` or `"accelerator"`."""
    memory: int
    """In bytes."""


def devices() -> list[Device]:
    """The OpenCL devices. Without OpenCL there are none, and everything but a `Program` still works."""
    return [Device(*fields) for fields in _native.list_devices()]


def device_name(device: Device | int | str | None) -> str | None:
    return None if device is None else str(device.number if isinstance(device, Device) else device)


def _extents(sizes: int | Sequence[int] | None) -> list[int] | None:
    if sizes is None:
        return None
    return [operator.index(size) for size in (sizes if isinstance(sizes, Sequence) else [sizes])]


class Program:
    """OpenCL C that is built for one device."""

    def __init__(self, source: str, *, device: Device | int | str | None = None, options: str = "") -> None:
        """Build the source, by default for the best device. The options are the compiler's, such as `-D N=4`."""
        self._program = _native.Program(source, device_name(device), options)

    @property
    def kernels(self) -> list[str]:
        """The names of its kernels."""
        return self._program.kernels

    @property
    def device(self) -> str:
        """The name of its device."""
        return self._program.device

    @property
    def warnings(self) -> str:
        """What the compiler has warned of."""
        return self._program.warnings

    def run(
        self,
        kernel: str,
        /,
        *arguments: Any,
        items: int | Sequence[int] | None = None,
        group: int | Sequence[int] | None = None,
    ) -> None:
        """Run a kernel, and wait for it. Each array whose pointer is not `const` then has what the kernel wrote.

        A pointer takes an array of its type, or `None`. A `local` one takes its length, and a vector type a tuple.
        By default there is one work-item for each element of the arrays, which must then be equally long.
        """
        parameters = self._program.parameters(kernel)
        passed = [plain(argument) for argument in arguments]
        arrays: list[tuple[Any, _native.Value, bool]] = []
        for position, ((name, ty, is_pointer, is_written, is_local), argument) in enumerate(zip(parameters, passed)):
            if not is_pointer or is_local or argument is None:
                continue
            if isinstance(argument, list | tuple) and not is_written and ty in _arrays.DTYPES:
                argument = _typed_array(argument, _arrays.DTYPES[ty], name)
            if not _arrays.is_array(argument):
                raise TypeError(f"the parameter `{name}` takes an array, but got {type(argument).__name__}")
            array = _arrays.to_ndarray(argument)
            if is_written and not (array.flags.writeable and _is_own_memory(array, argument)):
                raise ArgumentError(f"the kernel may write `{name}`, but its array cannot be written\nhelp: make it const")
            passed[position] = value = _value_of(array, is_written, arrays, name)
            arrays.append((array, value, is_written))

        self._program.run(kernel, passed, _extents(items), _extents(group))
        for array, value, is_written in arrays:
            if is_written:
                _native.write_array(value, _arrays.bytes_of(array))


def _typed_array(numbers: Sequence[Any], dtype: str, name: str) -> Any:
    array = _arrays.to_ndarray(numbers)
    typed = array.astype(dtype)
    if typed.dtype.kind in "iub" and (typed != array).any():
        raise ArgumentError(f"the parameter `{name}` takes {dtype}, which cannot hold all of its numbers")
    return typed


def _is_own_memory(array: Any, argument: Any) -> bool:
    """Whether writing to the view reaches the argument, which it does not if the view is of a copy."""
    return array is argument or not array.size or require("numpy").may_share_memory(array, _arrays.to_ndarray(argument))


def _value_of(array: Any, is_written: bool, earlier: list[tuple[Any, _native.Value, bool]], name: str) -> _native.Value:
    """An array that is passed twice is one buffer, as it would be in C."""
    for other, value, is_other_written in earlier:
        if array.__array_interface__ == other.__array_interface__:
            return value
        if (is_written or is_other_written) and require("numpy").may_share_memory(array, other):
            raise ArgumentError(f"the array of `{name}` overlaps another, and the kernel may write one of them")
    return _arrays.device_value(array)
