"""The files of a folder or a glob, whose rows are numbered through as one source."""

from collections.abc import Callable, Iterable
from pathlib import PurePath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from attrwalk_stream.formats.raw import TEXT, with_columns
from attrwalk_stream.ingest.records import are_bad
from attrwalk_stream.numeric.arrays import NEVER

SAMPLED_ROWS, ENDS_AND_TIME = 32, ["src", "dst", "ts"]
PARTS_OF_A_TABLE = ("part-", "part.", "data_")
"""How Spark, pyarrow, Dask and DuckDB name the files of one table."""


class Files:
    def __init__(self) -> None:
        self.names: list[str] = []
        self._first_rows: list[int] = []
        self._times: list[tuple[int, int]] = []  # each file's earliest and latest

    def begin(self, name: str, row: int) -> None:
        """Note the file that the rows from `row` on belong to."""
        if self.names[-1:] != [name]:
            self.names.append(name)
            self._first_rows.append(row)
            self._times.append((np.iinfo(np.int64).max, NEVER))

    def note_times(self, earliest: int, latest: int) -> None:
        self._times[-1] = min(self._times[-1][0], earliest), max(self._times[-1][1], latest)

    @property
    def period(self) -> list[int]:
        """The earliest and the latest time of any row."""
        return [min(earliest for earliest, _ in self._times), max(latest for _, latest in self._times)]

    def of(self, records: pa.Table) -> np.ndarray:
        """Return the file number of each numbered record."""
        return np.searchsorted(self._first_rows, records["row"].to_numpy(), "right") - 1

    def named_in_problems(self, records: pa.Table) -> pa.Table:
        """Return the records with the file in each problem, since a dead letter's source is the whole folder."""
        if len(self.names) < 2 or records["problem"].null_count == len(records):
            return records
        notes = pa.array([f"(in {name})" for name in self.names], TEXT).take(self.of(records))
        named = pc.binary_join_element_wise(records["problem"], notes, pa.scalar(" ", TEXT))
        return with_columns(records, problem=pc.if_else(are_bad(records), named, records["problem"]))

    def overlap(self, records: Callable[[], Iterable[pa.Table]]) -> bool:
        """Whether the files are exports that overlap, and not parts of one table, among which equal rows are repeats.

        They are if a file starts while another goes on, and that one has a whole sample of its rows from that time.
        """
        if all(PurePath(name).name.startswith(PARTS_OF_A_TABLE) for name in self.names):
            return False
        starts, ends = np.array(self._times).T
        order = np.lexsort([-ends.astype(float), starts])
        covered_until = np.full(len(order), NEVER)
        covered_until[order[1:]] = np.maximum.accumulate(ends[order])[:-1]
        if not (starts < covered_until).any():
            return False
        sample = pd.DataFrame()
        for part in map(self._with_files, records()):
            part = part.filter(pc.less_equal(part["ts"], covered_until[part["file"].to_numpy()])).to_pandas()
            sample = pd.concat([sample, part]).drop_duplicates().groupby("file").head(SAMPLED_ROWS)
        is_shared = np.zeros(len(sample), bool)
        wanted = pa.table(
            {
                "src": pa.array(sample["src"], TEXT),
                "dst": pa.array(sample["dst"], TEXT),
                "ts": sample["ts"],
                "own_file": sample["file"],
                "place": np.arange(len(sample)),
            }
        )
        for part in map(self._with_files, records()):
            pairs = part.join(wanted, ENDS_AND_TIME, join_type="inner")
            is_shared[pairs["place"].filter(pc.not_equal(pairs["file"], pairs["own_file"])).to_numpy()] = True
        by_file = sample.assign(is_shared=is_shared).groupby("file").agg({"is_shared": "all", "ts": "nunique"})
        return bool((by_file["is_shared"] & (by_file["ts"] > 1)).any())

    def _with_files(self, records: pa.Table) -> pa.Table:
        return records.select(ENDS_AND_TIME).append_column("file", pa.array(self.of(records))).drop_null()
