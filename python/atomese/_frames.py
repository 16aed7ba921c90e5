"""Turns a data frame of any library, or plain lists, into Arrow's record batches."""

import importlib.util
import io
import uuid
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from . import _arrays, _native
from ._atoms import name_of
from ._optional import is_instance, require
from ._values import is_null, plain, stored_form
from .errors import DataError


def to_batches(data: Any, naming: Sequence[str], values: Sequence[str] | None) -> _native.Batches:
    """The columns that name atoms, and then those of `values`, or else all others."""
    data = data.collect() if is_instance(data, "polars", "LazyFrame") else frame_of_series(data)
    if is_instance(data, "numpy", "ndarray") and data.dtype.names:
        data = {heading: data[heading] for heading in data.dtype.names}
    elif is_instance(data, "numpy", "ndarray"):
        data = data.tolist()
    if _has_rows(data):
        data = _columns_of_rows(list(data), naming)
    if is_instance(data, "pandas", "DataFrame"):
        # An index with a name is a column like any other.
        levels = [name for name in data.index.names if name is not None and name not in data.columns]
        data = data.reset_index(level=levels) if levels else data
        return _of_pandas(data.iloc[:, _positions(list(map(str, data.columns)), naming, values)], naming)
    if isinstance(data, Mapping):
        headings = list(map(str, data))
        columns = list(data.values())
        return _of_lists({headings[at]: columns[at] for at in _positions(headings, naming, values)}, naming)
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(f"expected a data frame, a dictionary of columns or a list of rows, but got {type(data).__name__}")
    batches = _native.Batches(data.__arrow_c_stream__())
    return batches.select(_positions(batches.columns, naming, values))


def frame_of_series(data: Any) -> Any:
    """A series is a frame of one column, which is `value` unless it has a name."""
    if is_instance(data, "pandas", "Series"):
        return data.to_frame("value" if data.name is None else data.name)
    return data.to_frame(data.name or "value") if is_instance(data, "polars", "Series") else data


def _has_rows(data: Any) -> bool:
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "columns") or isinstance(data, str | bytes | io.IOBase):
        return False
    # The edges of a NetworkX graph are a mapping and a set at once.
    return isinstance(data, Set) or isinstance(data, Iterable) and not isinstance(data, Mapping)


def _positions(headings: list[str], naming: Sequence[str], values: Sequence[str] | None) -> list[int]:
    wanted = list(dict.fromkeys([*naming, *(headings if values is None else values)]))
    for heading in wanted:
        if headings.count(heading) != 1:
            how_many = "two columns" if heading in headings else "no column"
            raise DataError(f"the data has {how_many} {heading!r}\nhelp: its columns are {headings[:20]}")
    return [headings.index(heading) for heading in wanted]


def _columns_of_rows(rows: Sequence[Any], naming: Sequence[str]) -> dict[str, list[Any]]:
    """A row is a dictionary, or has just the names."""
    records = []
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            names = list(row) if isinstance(row, list | tuple) else [row]
            if len(names) != len(naming):
                raise DataError(f"the data: row {number}: it has {len(names)} cells, and not {len(naming)}")
            row = dict(zip(naming, names))
        records.append(row)
    headings = dict.fromkeys([*(heading for record in records for heading in record), *([] if rows else naming)])
    return {heading: [record.get(heading) for record in records] for heading in headings}


def _of_pandas(frame: Any, naming: Sequence[str]) -> _native.Batches:
    frame = frame.copy(deep=False)
    for heading, column in frame.items():
        # Arrow would give the number of a period, and the bytes of a UUID.
        if is_instance(column.dtype, "pandas", "PeriodDtype"):
            frame[heading] = column.map(str, na_action="ignore") if str(heading) in naming else column.dt.start_time
        elif column.dtype.name == "object" and isinstance(next((cell for cell in column if not is_null(cell)), 0), uuid.UUID):
            frame[heading] = column.map(str, na_action="ignore")
    if importlib.util.find_spec("pyarrow") is None:
        cells = frame.astype(object).where(frame.notna(), None)
        return _of_lists({str(heading): cells[heading] for heading in cells}, naming)
    pyarrow = require("pyarrow")
    columns = {}
    for heading, column in frame.items():
        try:
            columns[str(heading)] = pyarrow.array(column)
        except (pyarrow.ArrowException, OverflowError) as error:
            raise DataError(f"the data: column {heading!r}: its cells are not of one kind: {error}") from None
    return _native.Batches(pyarrow.table(columns).__arrow_c_stream__())


def _cell(cell: Any, is_name: bool) -> Any:
    if type(cell) in (str, int):
        return cell
    if is_null(cell):
        return None
    if isinstance(cell, uuid.UUID):
        return str(cell)
    cell = plain(cell) if is_name else stored_form(cell)
    if _arrays.is_array(cell):
        array = _arrays.to_ndarray(cell)
        return _arrays.flat_value(array) if array.ndim == 1 and array.size > 1 else array.tolist()
    return [stored_form(item) for item in cell] if isinstance(cell, list | tuple) else cell


def _kind(cell: Any) -> str:
    if isinstance(cell, list):
        return " and ".join(sorted({_kind(item) for item in cell if item is not None})) or "numbers"
    if isinstance(cell, _native.Value) or type(cell) in (int, float):
        return "numbers"
    if isinstance(cell, str | bool):
        return "text" if isinstance(cell, str) else "Booleans"
    raise TypeError(f"a cell cannot be a {type(cell).__name__}")


def _of_lists(columns: Mapping[str, Any], naming: Sequence[str]) -> _native.Batches:
    lists = []
    for heading, column in columns.items():
        if isinstance(column, str) or not hasattr(column, "__iter__"):
            raise TypeError(f"the column {heading!r} must be a list or an array, but is {type(column).__name__}")
        cells = [_cell(cell, heading in naming) for cell in column]
        if heading in naming:
            cells = [name_of(cell) if type(cell) is int else cell for cell in cells]
        filled = (cell for cell in cells if cell is not None and not (isinstance(cell, list) and not cell))
        kinds = " and ".join(sorted(set(map(_kind, filled))))
        if " and " in kinds:
            raise DataError(f"the data: column {heading!r}: it mixes {kinds}")
        lists.append(cells)
    if len(set(map(len, lists))) > 1:
        raise DataError(f"the columns must be equally long, but have {dict(zip(columns, map(len, lists)))} cells")
    return _native.Batches(_native.table_stream(_native.table_of_columns(list(columns), lists)))
