"""Read and write rates of the record store beside MindSpore's and Parquet's, in rows a second.

    python benchmarks/records.py --mindspore_python PATH [WORKLOAD ...]

docs/records.md gives the method.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from records_workloads import as_rows, make

from shardrec import records

# Our rows, and MindSpore's, which would take minutes over as many.
ROWS = {
    "scalars": (400_000, 10_000),
    "strings": (400_000, 10_000),
    "arrays": (1_000_000, 30_000),
    "blobs": (4_000, 4_000),
}


def rate(count, job, repeats):
    """The median, after a run that warms the caches and loads the kernels.

    A job's runs are back to back: taking turns with ours slowed Parquet's by a third.
    """
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return count / statistics.median(seconds[1:])


def as_arrow(column):
    if isinstance(column, np.ndarray) and column.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(column.ravel(), column.shape[1])
    return pa.array(column)


def measure(workload, folder, repeats):
    count = ROWS[workload][0]
    schema, columns = make(workload, count)
    table = pa.table({name: as_arrow(column) for name, column in columns.items()})
    rows = as_rows({name: column[: min(count, 100_000)] for name, column in columns.items()})
    scalars = [name for name, f in schema.items() if "shape" not in f and f["type"] != "bytes"]
    batch_size = 64 if workload == "blobs" else 8192
    path, parquet = folder / "ours", folder / "rows.parquet"

    def write(data, index):
        with tempfile.TemporaryDirectory(dir=folder) as fresh:
            start = time.perf_counter()
            with records.Writer(Path(fresh, "rows"), schema, index=index) as writer:
                writer.write(data)
            return len(data) / (time.perf_counter() - start)

    def read(*samplers):
        batches = records.open(path).sample(*samplers).batches(batch_size)
        assert sum(map(len, batches)) == count

    def read_parquet(threads):
        batches = pq.ParquetFile(parquet).iter_batches(batch_size, use_threads=threads)
        assert sum(map(len, batches)) == count

    with records.Writer(path, schema) as writer:
        writer.write(table)
    assert pa.Table.from_batches(records.open(path).batches()).equals(table)
    pq.write_table(table, parquet)
    writes = {
        "write Arrow": (table, scalars[:1]),
        "write dicts": (rows, scalars[:1]),
        "write Arrow, all indexed": (table.slice(0, len(rows)), scalars),
        "write dicts, all indexed": (rows, scalars),
    }
    reads = [read, partial(read, records.Shuffle())]
    reads += [partial(read_parquet, threads) for threads in (False, True)]
    in_order, shuffled, *parquet_rates = (rate(count, job, 3 * repeats) for job in reads)
    result = {"read in order": in_order, "read shuffled": shuffled}
    for name, (data, index) in writes.items():
        if len(scalars) > 1 or "all" not in name:
            result[name] = statistics.median(write(data, index) for _ in range(repeats))
    return result, max(parquet_rates)


def measure_mindspore(python, workload, folder):
    script = Path(__file__).with_name("records_mindspore.py")
    command = [python, script, workload, str(ROWS[workload][1]), folder]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    parser.add_argument("--mindspore_python", default=os.environ.get("SHARDREC_MINDSPORE_PYTHON"))
    parser.add_argument("--folder", help="Where the files go; by default the temporary folder.")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not options.mindspore_python:
        notice = "MindSpore is left out: give --mindspore_python or SHARDREC_MINDSPORE_PYTHON."
        print(notice, file=sys.stderr)
    print(
        "| workload | job | shardrec | MindSpore | ratio | with fsync | ratio | Parquet | ratio |"
    )
    print("|---|---|" + "--:|" * 7)
    for workload in options.workloads:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            ours, parquet = measure(workload, Path(folder), options.repeats)
            theirs = {}
            if options.mindspore_python:
                theirs = measure_mindspore(options.mindspore_python, workload, folder)
        for job, speed in ours.items():
            verb = job.split()[0]
            their_job = f"{verb}, all indexed" if "all" in job else verb
            peers = (
                theirs.get(their_job),
                theirs.get(f"{their_job}, synced"),
                parquet if verb == "read" else None,
            )
            cells = [f"{peer:,.0f} | {speed / peer:.1f}" if peer else " | " for peer in peers]
            print(f"| {workload} | {job} | {speed:,.0f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
