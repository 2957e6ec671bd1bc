"""The time to open a large set, and the private memory that reading it shuffled takes (Linux).

python benchmarks/records_scale.py [--rows 20000000]
"""

import argparse
import json
import multiprocessing
import re
import tempfile
import time
from pathlib import Path


def write(path, count):
    import numpy as np
    import pyarrow as pa

    from shardrec import records

    with records.Writer(path, shards=4) as writer:
        for start in range(0, count, 500_000):
            ids = np.arange(start, min(start + 500_000, count))
            history = pa.FixedSizeListArray.from_arrays(ids.repeat(4) % 50_000, 4)
            writer.write(pa.table({"id": ids, "score": np.float32(ids / 7), "history": history}))


def drop_checksums(folder):
    """Leave the headers as MindSpore writes them, so that the reader has no row table."""
    for path in folder.glob("rows?"):
        with path.open("r+b") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            text = json.dumps({k: v for k, v in header.items() if "shardrec" not in k}).encode()
            file.seek(0)
            file.write(len(text).to_bytes(8, "little") + text)


def read(path, label):
    start = time.perf_counter()
    from shardrec import records

    imported = time.perf_counter()
    data = records.open(path)
    opened = time.perf_counter()
    total = peak_kb = 0
    for batch in data.sample(records.Shuffle()).batches():
        total += int(batch["id"].to_numpy().sum())
        status = Path("/proc/self/status").read_text()
        peak_kb = max(peak_kb, int(re.search(r"RssAnon:\s*(\d+)", status)[1]))
    speed = len(data) / (time.perf_counter() - opened)
    assert total == len(data) * (len(data) - 1) // 2
    times = f"{imported - start:.2f} s | {1000 * (opened - imported):.0f} ms"
    print(f"| {label} | {times} | {speed:,.0f} | {peak_kb / 1000:.0f} MB |", flush=True)


def in_new_process(job, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=job, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(process.exitcode)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--folder", help="Where the files go; by default the temporary folder.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = Path(folder, "rows")
        in_new_process(write, path, options.rows)
        print("| files | import | open | shuffled, rows a second | peak private memory |")
        print("|---|--:|--:|--:|--:|", flush=True)
        in_new_process(read, path, "with checksums")
        drop_checksums(path.parent)
        in_new_process(read, path, "without, as MindSpore's")


if __name__ == "__main__":
    main()
