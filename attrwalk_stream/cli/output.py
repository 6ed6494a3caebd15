"""Results on standard output: aligned on a terminal, CSV in a pipe, JSON on request."""

import shutil
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from attrwalk_stream.errors import InputError
from attrwalk_stream.system.plurals import count_of

if TYPE_CHECKING:
    import pyarrow as pa

ROWS_ON_A_TERMINAL, NARROWEST = 200, 30
UNREMARKABLE = (("delta", 0.5), ("p", 1), ("q", 1))


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(value) + b"\n")


def deliver(table: pa.Table, output: Path | None, as_json: bool) -> None:
    from attrwalk_stream.cli.export import write_table

    if output is None:
        print_table(table, as_json)
    else:
        write_table(table, output)


def print_table(table: pa.Table, as_json: bool = False) -> None:
    from attrwalk_stream.formats.safe_csv import with_bytes_as_text, write_csv

    if as_json:
        print_json(_python_values(with_bytes_as_text(table)))
    elif sys.stdout.isatty():
        print_aligned(table)
    else:
        write_csv(table, sys.stdout.buffer)


def print_aligned(table: pa.Table) -> None:
    from rich.cells import cell_len

    from attrwalk_stream.formats.safe_csv import with_bytes_as_text

    columns = []
    shown = with_bytes_as_text(table[:ROWS_ON_A_TERMINAL])
    for name, column in zip(shown.column_names, shown.columns, strict=True):
        values = _python_values(column)
        cells = [_cell(name), *map(_cell, values)]
        width = max(map(cell_len, cells))
        cells.insert(1, "─" * width)
        to_right = any(isinstance(value, int | float) for value in values)
        pads = [" " * (width - cell_len(cell)) for cell in cells]
        columns.append([pad + cell if to_right else cell + pad for cell, pad in zip(cells, pads, strict=True)])
    for at, row in enumerate(zip(*columns, strict=True)):
        start = "".join(f"{cell}  " for cell in row[:-1])
        room = shutil.get_terminal_size().columns - cell_len(start)
        last = textwrap.wrap(row[-1], room) if sys.stdout.isatty() and len(row[-1]) > room >= NARROWEST else row[-1:]
        print(start + f"\n{' ' * cell_len(start)}".join(last[:1] if at == 1 else last).rstrip())  # never wrap the rule
    if len(table) > len(shown):
        print(f"… and {len(table) - len(shown):,} more rows; --output, --json or a pipe gives them all")


def _python_values(values: pa.Table | pa.ChunkedArray) -> list[Any]:
    try:
        return values.to_pylist()
    except OverflowError:
        raise InputError("the result holds a time past the year 9999; cast it to VARCHAR") from None


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= 1e-3 else f"{value:.1e}"
    text = "" if value is None else ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if text.isprintable() else repr(text)  # escape control codes, which a terminal would obey


def print_status(status: dict[str, Any]) -> None:
    rows = {
        name.replace("_", " "): value
        for name, value in status.items()
        if not isinstance(value, dict) and name not in ("heard", "revision", "watermark_seconds")
    }
    if accuracy := status.get("accuracy"):
        rows["accuracy"] = (
            "AP {ap:.3f} and MRR {mrr:.3f} on the last {sampled_events:,} sampled events; "
            "{baseline} has {baseline_ap:.3f} and {baseline_mrr:.3f}".format(**accuracy)
        )
    rows["settings"] = ", ".join(
        f"{k} = {v}" for k, v in status["settings"].items() if v not in (None, False) and (k, v) not in UNREMARKABLE
    )
    lines = [
        (name, f"{value:,}" if type(value) is int else "yes" if value is True else value)
        for name, value in rows.items()
        if value not in ("", None)
    ]
    for key, position in status["positions"].items():
        if "offsets" in position:
            offsets = ", ".join(f"{partition}: {offset:,}" for partition, offset in position["offsets"].items())
            lines.append(("topic", f"{key.rpartition('/')[2]}, next offsets {offsets}"))
    files = {p["path"]: p["start"] + p["taken"] for p in status["positions"].values() if "path" in p}
    lines += [("file", f"{path}, {count_of(rows_read, 'row')} read") for path, rows_read in files.items()]
    for name, value in lines:
        print(f"{name:<21}{_cell(value)}")
