"""Read Parquet. A small file can stand for a table of any size, so the limits are checked first."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from openmeta.data import limits
from openmeta.errors import InputError


def read_parquet(path: Path, name: str) -> pd.DataFrame:
    try:
        metadata = parquet.read_metadata(path)
        _check_metadata(metadata, path.stat().st_size, name)
        _check_text(path, metadata, name)
        with parquet.ParquetFile(path, metadata=metadata, pre_buffer=False) as file:
            table = file.read(use_threads=False, use_pandas_metadata=True)
        return from_arrow(table)
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name} is truncated or not Parquet: {' '.join(str(error).split())}") from None


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Convert a table and free it. Integers stay integers beside a gap, since only they can be row ids."""
    dtypes = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int32Dtype()}
    return table.to_pandas(split_blocks=True, self_destruct=True, use_threads=False, types_mapper=dtypes.get)


def _check_metadata(metadata: parquet.FileMetaData, stored: int, name: str) -> None:
    limits.check(metadata.num_columns, limits.COLUMNS, "columns", name)
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    # A column of lists has more values than rows.
    cells = sum(group.column(position).num_values for group in groups for position in range(group.num_columns))
    limits.check(cells, limits.CELLS, "cells (rows times columns)", name)
    limits.check_unpacked(sum(group.total_byte_size for group in groups), stored, name)


def _check_text(path: Path, metadata: parquet.FileMetaData, name: str) -> None:
    """A text that recurs is stored once, and takes its room in every row that is read."""
    texts = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    size = 0
    with parquet.ParquetFile(path, metadata=metadata, read_dictionary=texts) as file:
        for group in range(metadata.num_row_groups if texts else 0):
            for column in file.read_row_group(group, texts, use_threads=False).columns:
                for chunk in column.chunks if pa.types.is_dictionary(column.type) else ():
                    size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()
            limits.check(size, limits.FILE_BYTES, "bytes", name)
