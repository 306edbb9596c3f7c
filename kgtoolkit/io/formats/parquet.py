"""Parquet."""

from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from kgtoolkit.errors import KGError
from kgtoolkit.io import limits
from kgtoolkit.io.table import Table


def read(content: bytes, encoding: str | None) -> list[Table]:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        metadata = file.metadata
        limits.check_shape(metadata.num_rows, metadata.num_columns)
        stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        limits.check_unpacked(stored, len(content))
        batches, size = [], 0
        # In small batches, because a repeated value is stored once and takes its full room only when read.
        for batch in file.iter_batches(batch_size=2048):
            batches.append(batch)
            limits.check_unpacked(size := size + batch.nbytes, len(content))
        table = pa.Table.from_batches(batches, file.schema_arrow).combine_chunks().replace_schema_metadata()
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise KGError(f"it is not Parquet, or is damaged ({error}).") from error
    types = {pa.string(): pd.StringDtype("pyarrow"), pa.large_string(): pd.StringDtype("pyarrow")}
    frame = table.to_pandas(integer_object_nulls=True, types_mapper=types.get)
    return [Table.from_frame(frame, "Parquet")]


def write(frame: pd.DataFrame, stream: BinaryIO) -> None:
    pq.write_table(pa.Table.from_pandas(frame, preserve_index=False), stream)
