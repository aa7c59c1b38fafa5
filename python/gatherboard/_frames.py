"""DataFrames travel as Parquet. Only this module needs pandas and pyarrow."""

from collections.abc import Callable, Mapping
from typing import IO, Any

from ._client import Error

try:
    import pandas
    import pyarrow
    import pyarrow.parquet
    from pandas.api import types
except ImportError as error:
    raise ImportError("DataFrames need pandas and pyarrow: pip install 'gatherboard[pandas]'") from error


def write(frame: pandas.DataFrame, out: IO[bytes]) -> dict[str, Any]:
    """Gives the dtypes of the columns written. An index with a name is among them."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str)
    try:
        pyarrow.parquet.write_table(pyarrow.Table.from_pandas(frame, preserve_index=False), out)
    except (pyarrow.ArrowException, ValueError) as error:
        raise Error(f"The DataFrame cannot be sent as a table: {error}") from None
    return dict(frame.dtypes)


def _is_text(dtype: Any) -> bool:
    return types.is_string_dtype(dtype.categories if isinstance(dtype, pandas.CategoricalDtype) else dtype)


def _as_sent(column: pandas.Series, dtype: Any) -> pandas.Series:
    """The column in the dtype that it was sent in, if that holds every value. Else as it is."""
    try:
        if types.is_datetime64_any_dtype(dtype) and types.is_string_dtype(column.dtype):
            zone = getattr(dtype, "tz", None)
            times = pyarrow.array(column, pyarrow.string()).cast(pyarrow.timestamp("ns", zone and "UTC"))
            column = times.to_pandas().dt.tz_convert(zone) if zone else times.to_pandas()
        elif types.is_timedelta64_dtype(dtype) and types.is_integer_dtype(column.dtype):
            return pyarrow.array(column).cast(pyarrow.from_numpy_dtype(dtype)).to_pandas()
        elif types.is_object_dtype(dtype) or types.is_bool_dtype(dtype) != types.is_bool_dtype(column.dtype):
            return column
        elif types.is_float_dtype(dtype) and types.is_float_dtype(column.dtype):
            # A float32 was written in its own fewest digits, so it is compared in those.
            narrow = column.astype(dtype)
            is_exact = narrow.dropna().astype(str).astype(float).equals(column.dropna())
            return narrow if is_exact else column
        elif types.is_numeric_dtype(dtype) and not types.is_numeric_dtype(column.dtype):
            return column
        elif isinstance(dtype, pandas.CategoricalDtype) and not column.dropna().isin(dtype.categories).all():
            return column
        typed = column.astype(dtype)
        known = column.notna()
        is_same = typed.notna().equals(known) and (typed[known].astype(object) == column[known]).all()
        return typed if is_same else column
    except (pyarrow.ArrowException, TypeError, ValueError, OverflowError):
        return column


def read(fetch: Callable[[bool], IO[bytes]], sent: Mapping[str, Any]) -> pandas.DataFrame:
    """`fetch(exact)` gives the result's Parquet file. `sent` has the dtypes of the input frame."""
    with fetch(False) as file:
        table = pyarrow.parquet.read_table(file)
    # Text that looks like numbers, such as a postcode, is still the text that it was.
    texts = [
        field.name
        for field in table.schema
        if field.name in sent and _is_text(sent[field.name]) and field.type != pyarrow.string()
    ]
    if texts:
        with fetch(True) as file:
            exact = pyarrow.parquet.read_table(file, columns=texts)
        for name in texts:
            table = table.set_column(table.schema.get_field_index(name), name, exact[name])
    columns = {}
    for name, values in zip(table.column_names, table.columns, strict=True):
        # NumPy has no null, and would round large whole numbers to floats to make room for one.
        nullable = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.bool_(): pandas.BooleanDtype()}
        column = values.to_pandas(types_mapper=nullable.get if values.null_count else None)
        columns[name] = (
            _as_sent(column, sent[name]) if name in sent and sent[name] != column.dtype else column
        )
    return pandas.DataFrame(columns)
