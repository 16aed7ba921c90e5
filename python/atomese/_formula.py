"""`Formula`: arithmetic that is written with operators, and computed when its result is needed."""

import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _arrays, _native
from ._aliases import Item
from ._native import Atom, Space
from ._optional import is_instance
from ._values import Wrapper, plain

if TYPE_CHECKING:
    import pandas
    from numpy.typing import ArrayLike, NDArray

    from ._matrix import Matrix

Operand: TypeAlias = "Formula | float | ArrayLike"


def _member(operand: Any) -> Item:
    operand = plain(operand)
    if isinstance(operand, Wrapper):
        return operand._item
    if isinstance(operand, Atom | _native.Value):
        return operand
    if isinstance(operand, numbers.Real):
        # A node takes the precision of the other operand, as a number does in NumPy.
        return _native.free_node("NumberNode", repr(_arrays.exact_float(operand)))
    if is_instance(operand, "pandas", "DataFrame", "Series"):
        # Its user expects the index to line up with the atoms, which an uncomputed formula does not know yet.
        raise TypeError(
            "a formula does not line up the index of pandas\n"
            "help: give `db.matrix(data).select_rows(matrix)` to go by names, or `data.to_numpy()` to go by positions"
        )
    if not (_arrays.is_array(operand) or isinstance(operand, list | tuple | range)):
        raise TypeError(f"expected a formula, a number or an array, but got {type(operand).__name__}")
    array = _arrays.to_ndarray(operand)
    flat = _arrays.flat_value(array)
    return flat if array.ndim <= 1 else _native.free_link("ReshapeLink", [_extents(array.shape), flat])


def _extents(extents: Sequence[int]) -> Atom:
    return _native.free_node("NumberNode", " ".join(str(int(extent)) for extent in extents))


def _choice(name: str) -> Atom:
    return _native.free_node("ItemNode", name)


def build(space: Space, name: str, *operands: Any) -> "Formula":
    return Formula(space, _native.free_link(name + "Link", [_member(operand) for operand in operands]))


def _space_of(operands: Sequence[Any]) -> Space:
    for operand in operands:
        if isinstance(operand, Formula):
            return operand._space
    raise TypeError("one of the operands must be a formula or a matrix")


def where(mask: Operand, chosen: Operand, other: Operand) -> "Formula":
    """`chosen` where the mask is true, and else `other`."""
    return build(_space_of([mask, chosen, other]), "Where", mask, chosen, other)


def concat(parts: Sequence[Operand], axis: int = 0) -> "Formula":
    """The parts one after another along an axis."""
    return build(_space_of(parts), "Concat", axis, *parts)


class Formula(Wrapper):
    """Arithmetic on matrices, arrays and numbers, of which nothing is computed yet.

    Its steps fuse into few kernels, which run on the GPU if that pays. Elementwise results keep the atoms of their
    rows. Shapes broadcast as in NumPy.
    """

    __slots__ = ()
    # With this, `array * formula` is a formula too.
    __array_priority__ = 1000
    # Without this, `series * formula` is a series of formulas.
    __pandas_priority__ = 5000

    def _apply(self, name: str, *others: Any) -> "Formula":
        return build(self._space, name, self, *others)

    def _reduce(self, name: str, axis: int | None) -> "Formula":
        whole = self._apply(name)
        return whole if axis is None else build(self._space, "AlongAxis", axis, whole)

    def _value(self) -> _native.Value:
        return self.compute()._value()

    def compute(self) -> "Matrix":
        """Compute it. A result that a device has computed stays there until it is read."""
        from ._matrix import Matrix

        result = self._space.compute(self._item, "nothing")
        if isinstance(result, Atom):
            result = _native.floats([float(number) for number in result.name.split()])
        return Matrix(self._space, result)

    def explain(self) -> str:
        """Say where each kernel would run, why, and with what source."""
        item = self._item
        return self._space.explain(item) if isinstance(item, Atom) else "It is computed already."

    def to_numpy(self) -> "NDArray[Any]":
        """The numbers as a read-only array, which shares their memory on the host."""
        return self.compute().to_numpy()

    def to_pandas(self) -> "pandas.DataFrame | pandas.Series":
        """A series or a data frame, whose index has the names. A sparse matrix gives a row for each entry."""
        return self.compute().to_pandas()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> "NDArray[Any]":
        array = self.to_numpy()
        if copy is False and dtype is not None and array.dtype != dtype:
            raise ValueError(f"the numbers are {array.dtype}, so {dtype} needs a copy")
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def item(self) -> float:
        """The number of a result that has only one."""
        value = self._value()
        if value.shape is not None and any(extent != 1 for extent in value.shape):
            raise ValueError(f"it is not one number, but has the shape {tuple(value.shape)}")
        number: float = _native.items_of(None, value)[0]
        return number

    def __float__(self) -> float:
        return float(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __repr__(self) -> str:
        return f"<atomese.Formula {self._item.type.removesuffix('Link')}, not computed>"

    def __add__(self, other: "Operand") -> "Formula":
        return self._apply("Plus", other)

    def __radd__(self, other: "Operand") -> "Formula":
        return build(self._space, "Plus", other, self)

    def __sub__(self, other: "Operand") -> "Formula":
        return self._apply("Minus", other)

    def __rsub__(self, other: "Operand") -> "Formula":
        return build(self._space, "Minus", other, self)

    def __mul__(self, other: "Operand") -> "Formula":
        return self._apply("Times", other)

    def __rmul__(self, other: "Operand") -> "Formula":
        return build(self._space, "Times", other, self)

    def __truediv__(self, other: "Operand") -> "Formula":
        return self._apply("Divide", other)

    def __rtruediv__(self, other: "Operand") -> "Formula":
        return build(self._space, "Divide", other, self)

    def __pow__(self, other: "Operand") -> "Formula":
        return self._apply("Pow", other)

    def __rpow__(self, other: "Operand") -> "Formula":
        return build(self._space, "Pow", other, self)

    def __matmul__(self, other: "Operand") -> "Formula":
        return self._apply("MatrixProduct", other)

    def __rmatmul__(self, other: "Operand") -> "Formula":
        return build(self._space, "MatrixProduct", other, self)

    def __and__(self, other: "Operand") -> "Formula":
        return self._apply("BoolAnd", other)

    def __rand__(self, other: "Operand") -> "Formula":
        return build(self._space, "BoolAnd", other, self)

    def __or__(self, other: "Operand") -> "Formula":
        return self._apply("BoolOr", other)

    def __ror__(self, other: "Operand") -> "Formula":
        return build(self._space, "BoolOr", other, self)

    def __neg__(self) -> "Formula":
        return self * -1

    def __abs__(self) -> "Formula":
        return self.abs()

    def __invert__(self) -> "Formula":
        return self._apply("BoolNot")

    def __lt__(self, other: Operand) -> "Formula":
        return self._apply("BoolLessThan", other)

    def __gt__(self, other: Operand) -> "Formula":
        return self._apply("BoolGreaterThan", other)

    def __eq__(self, other: Operand) -> "Formula":  # type: ignore[override]
        return self._apply("BoolEqual", other)

    def __ne__(self, other: Operand) -> "Formula":  # type: ignore[override]
        return ~(self == other)

    def __le__(self, other: Operand) -> "Formula":
        return (self < other) | (self == other)

    def __ge__(self, other: Operand) -> "Formula":
        return (self > other) | (self == other)

    def abs(self) -> "Formula":
        """The absolute value of each element."""
        return self._apply("Abs")

    def exp(self) -> "Formula":
        """The exponential of each element."""
        return self._apply("Exp")

    def log(self) -> "Formula":
        """The natural logarithm of each element."""
        return self._apply("Log")

    def log2(self) -> "Formula":
        """The logarithm of each element to base 2."""
        return self._apply("Log2")

    def sqrt(self) -> "Formula":
        """The square root of each element."""
        return self._apply("Sqrt")

    def floor(self) -> "Formula":
        """Each element, rounded down."""
        return self._apply("Floor")

    def sin(self) -> "Formula":
        """The sine of each element."""
        return self._apply("Sine")

    def cos(self) -> "Formula":
        """The cosine of each element."""
        return self._apply("Cosine")

    def tan(self) -> "Formula":
        """The tangent of each element."""
        return self._apply("Tan")

    def tanh(self) -> "Formula":
        """The hyperbolic tangent of each element."""
        return self._apply("Tanh")

    def sigmoid(self) -> "Formula":
        """The logistic function of each element."""
        return self._apply("Sigmoid")

    def log_sigmoid(self) -> "Formula":
        """The logarithm of the logistic function, which never overflows."""
        return self._apply("LogSigmoid")

    def relu(self) -> "Formula":
        """Each element, or 0 if it is negative."""
        return self._apply("Relu")

    def softmax(self) -> "Formula":
        """The softmax of a vector, or of each row."""
        return self._apply("Softmax")

    def log_softmax(self) -> "Formula":
        """The logarithm of the softmax."""
        return self._apply("LogSoftmax")

    def cumsum(self) -> "Formula":
        """The sum up to each element."""
        return self._apply("RunningSum")

    def stop_gradient(self) -> "Formula":
        """The same numbers, through which no gradient passes."""
        return self._apply("StopGradient")

    def sum(self, axis: int | None = None) -> "Formula":
        """The sum, of all elements or along an axis."""
        return self._reduce("Accumulate", axis)

    def mean(self, axis: int | None = None) -> "Formula":
        """The mean, of all elements or along an axis."""
        return self._reduce("Mean", axis)

    def min(self, axis: int | None = None) -> "Formula":
        """The least number, of all elements or along an axis."""
        return self._reduce("MinElement", axis)

    def max(self, axis: int | None = None) -> "Formula":
        """The greatest number, of all elements or along an axis."""
        return self._reduce("MaxElement", axis)

    def argmin(self, axis: int | None = None) -> "Formula":
        """The position of the least number, of all elements or along an axis."""
        return self._reduce("ArgMin", axis)

    def argmax(self, axis: int | None = None) -> "Formula":
        """The position of the greatest number, of all elements or along an axis."""
        return self._reduce("ArgMax", axis)

    @property
    def T(self) -> "Formula":
        """Rows for columns."""
        return self._apply("Transpose")

    def reshape(self, *extents: int) -> "Formula":
        """The same elements with these extents, of which one may be -1."""
        return build(self._space, "Reshape", _extents(extents), self)

    def astype(self, dtype: Literal["float32", "float64", "bool"]) -> "Formula":
        """The same numbers with another type of element."""
        name = getattr(dtype, "__name__", str(dtype))
        if name not in _arrays.PLAIN_TYPES:
            raise TypeError(f"a formula has elements of {', '.join(_arrays.PLAIN_TYPES)}, and not of {name}")
        return build(self._space, "Convert", _native.free_node("TypeNode", _arrays.PLAIN_TYPES[name]), self)

    def product(self, other: Operand, precision: Literal["full", "tf32", "bf16", "f16"] = "full") -> "Formula":
        """As `self @ other`. With a lower precision, the operands are rounded, and a GPU uses its matrix units."""
        return self._apply("MatrixProduct", other, _choice(precision))

    def slice(self, start: int, end: int, axis: int = 0) -> "Formula":
        """The part from `start` to before `end` along an axis."""
        return build(self._space, "Slice", axis, start, end, self)

    def rows_at(self, positions: Operand) -> "Formula":
        """The rows at these positions. Its gradient touches only those rows."""
        return self._apply("RowsAt", positions)

    def scatter_add(self, positions: Operand, height: int) -> "Formula":
        """So many rows, each the sum of the rows that have its position."""
        return self._apply("ScatterAdd", positions, height)

    def cross_entropy(self, targets: Operand) -> "Formula":
        """For each row, minus its log-softmax at its target's position."""
        return self._apply("CrossEntropy", targets)

    def pair_scores(
        self,
        table: Operand,
        pairing: Literal["dot", "manhattan", "squares", "moduli"] = "dot",
        candidates: "Operand | None" = None,
    ) -> "Formula":
        """Each row's score with all rows of a table, or with those at its row of candidates."""
        return self._apply("PairScores", table, _choice(pairing), *([] if candidates is None else [candidates]))

    def pass_messages(self, features: Operand, combine: Literal["sum", "mean", "max", "min"] = "sum") -> "Formula":
        """What each node of this graph receives of the features, along its edges."""
        return self._apply("PassMessages", features, _choice(combine))

    def dropout(self, rate: float, seed: int | None = None) -> "Formula":
        """Each element is 0 with this probability, and the others are scaled up."""
        return self._apply("Dropout", rate, *([] if seed is None else [seed]))

    def batch(self, size: int) -> "Formula":
        """In training, the next rows in a shuffled order. All batches of a loss take the same positions."""
        return build(self._space, "Batch", size, self)

    def gradient(self, parameter: "Formula") -> "Formula":
        """The gradient of this one number with respect to a `Database.parameter`, or to any part of its formula."""
        return self._apply("Gradient", parameter)

    def on_device(self, device: str) -> "Formula":
        """The same formula, computed on `"cpu"`, `"gpu"` or the device with this name."""
        return build(self._space, "OnDevice", _choice(device), self)
