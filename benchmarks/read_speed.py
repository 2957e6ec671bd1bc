"""Read the Criteo-shaped rows from each format, beside training the DeepFM on them.

A read is one shuffled epoch into typed windows, as training takes them, in a process of its own.
Memory is the peak of that process, for some copies of a file and for ten times as many.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from criteo_workload import CONFIG, make_if_absent
from pyarrow import csv

from shardrec import load_config, records
from shardrec.config.ledger import Ledger
from shardrec.sources import Layout, open_source, windows
from shardrec.sources.formats.tfrecord_encoder import TfRecordEncoder, framed
from shardrec.sources.writers import open_writer, write_whole

DENSE, CATEGORIES = [f"I{n}" for n in range(1, 14)], [f"C{n}" for n in range(1, 27)]
NAMES = ["label", *DENSE, *CATEGORIES]
RECORD_ROWS = 100
FORMATS = [
    "CSVInput",
    "ParquetInput",
    "MindRecordInput",
    "JsonLinesInput",
    "TFRecordInput",
    "BatchTFRecordInput",
    "RTPInput",
    "RTPInputV2",
    "CriteoInput",
]


def layout_of(input_type: str) -> Layout:
    config = load_config(CONFIG, {"data_config.input_type": input_type})
    if input_type == "CriteoInput":  # It has its own names, and its categories are integers.
        for field in config.data_config.input_fields:
            field.input_name = field.input_name.replace("I", "f").lower()
            field.input_type = "INT64" if field.input_name[0] == "c" else field.input_type
    return Layout.from_config(Ledger(config).root.data_config)


def sized(number: int, data: bytes) -> bytes:
    head, size = bytearray([number << 3 | 2]), len(data)
    while size >= 128:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + data


def write_batched(table: pa.Table, path: Path) -> None:
    def feature(value: float | str) -> bytes:
        if isinstance(value, str):
            return sized(1, sized(1, sized(1, value.encode())))
        return sized(1, sized(2, sized(1, np.float32(value).tobytes())))

    with path.open("wb") as stream:
        for batch in table.to_batches(RECORD_ROWS):
            entries = (
                sized(1, sized(1, name.encode()) + sized(2, b"".join(map(feature, values))))
                for name, values in batch.to_pydict().items()
            )
            stream.write(framed(sized(2, b"".join(entries))))


def write_all(source: Path, rows: int, folder: Path) -> None:
    with source.open("rb") as stream:
        lines = b"".join(islice(stream, rows))
    (folder / "CSVInput").write_bytes(lines)
    options = csv.ReadOptions(column_names=NAMES), csv.ParseOptions(delimiter="\t")
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(NAMES, pa.string()))
    text = csv.read_csv(folder / "CSVInput", *options, as_text)
    opened = open_source(layout_of("CSVInput"), str(folder / "CSVInput"), NAMES)
    table = pa.Table.from_batches(w.table for w in windows(opened, batch_size=1)).combine_chunks()

    pq.write_table(table, folder / "ParquetInput")
    with records.Writer(folder / "MindRecordInput") as store:
        store.write(table)
    with open_writer(folder / "rows.jsonl", ",") as writer:
        writer.write(table.to_batches()[0])
    (folder / "rows.jsonl").rename(folder / "JsonLinesInput")
    with write_whole(folder / "TFRecordInput", TfRecordEncoder) as writer:
        writer.write(table.to_batches()[0])
    write_batched(table, folder / "BatchTFRecordInput")

    join = pc.binary_join_element_wise
    packed = join(text[0], join(*text.columns[1:], "\t"), ";")
    pairs = join(*(join(name, text[name], "\x03") for name in NAMES), "\x02")
    for name, column in (("RTPInput", packed), ("RTPInputV2", pairs)):
        (folder / name).write_text("\n".join(column.to_pylist()) + "\n")

    (binary := folder / "CriteoInput").mkdir()
    codes = [table[name].chunk(0).dictionary_encode().indices for name in CATEGORIES]
    table["label"].to_numpy().astype("<i4").tofile(binary / "label.bin")
    np.stack([table[name] for name in DENSE], axis=1).astype("<f4").tofile(binary / "dense.bin")
    np.stack(codes, axis=1).astype("<i4").tofile(binary / "category.bin")


def read(input_type: str, paths: str, threads: int) -> dict[str, float]:
    layout, seconds, rows = layout_of(input_type), [], 0
    for _ in range(2):  # The first pass loads the kernels.
        began, rows = time.perf_counter(), 0
        source = open_source(layout, paths, layout.fields)
        for window in windows(source, batch_size=4096, shuffle=True, threads=threads):
            rows += len(window.order)
            del window
            if not seconds:
                break
        seconds.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"rows": rows, "rate": rows / seconds[1], "MB": peak / 1e3}


def linked(folder: Path, name: str, copies: int) -> str:
    """The paths of so many copies of a format's files, which are hard links and take no room."""
    paths = [folder / "copies" / str(copy) / name for copy in range(copies)]
    for path in paths:
        if not path.exists():
            shutil.copytree(
                folder, path.parent, ignore=lambda *_: ["copies"], copy_function=os.link
            )
    return ",".join(map(str, paths))


def run(*arguments: object) -> dict[str, float]:
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout or "{}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("criteo_like"), help="made if absent")
    parser.add_argument("--files", type=Path, default=Path("criteo_formats"), help="made if absent")
    parser.add_argument("--rows", type=int, default=50_000, help="in each file")
    parser.add_argument("--copies", type=int, default=10, help="enough to fill a window")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--formats", nargs="*", choices=FORMATS, default=FORMATS)
    parser.add_argument("--part", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    data, folder, threads = arguments.data, arguments.files, f"--threads={arguments.threads}"
    if arguments.part == ["write"]:
        return write_all(data / "train.tsv", arguments.rows, folder)
    if arguments.part:
        return print(json.dumps(read(*arguments.part, arguments.threads)))

    make_if_absent(data)
    if not folder.exists():
        folder.mkdir()
        run(
            __file__,
            "--part=write",
            f"--data={data}",
            f"--files={folder}",
            f"--rows={arguments.rows}",
        )
    with tempfile.TemporaryDirectory() as model_dir:
        train = ["-m", "shardrec", "train", CONFIG, threads, "--json", "--overwrite"]
        train += [f"--model_dir={model_dir}", f"--train_input_path={data / 'train.tsv'}"]
        train += ["--eval_input_path="]
        run(*train, "--train_config.num_steps=2")  # Compiles.
        training = run(*train)["samples_per_second"]
    print(f"Training: {training:,.0f} samples/s\n")
    print(
        "| input_type | rows/s | ratio to training | peak MB | with 10x the rows |\n"
        + "|---" * 5
        + "|"
    )
    for name in arguments.formats:
        once, tenfold = (
            run(__file__, threads, "--part", name, linked(folder, name, copies))
            for copies in (arguments.copies, 10 * arguments.copies)
        )
        assert tenfold["rows"] == 10 * once["rows"]
        cells = f"{tenfold['rate']:,.0f} | {tenfold['rate'] / training:.1f}"
        print(f"| `{name}` | {cells} | {once['MB']:.0f} | {tenfold['MB']:.0f} |", flush=True)


if __name__ == "__main__":
    main()
