"""MindSpore's side of records.py, run by MindSpore's own interpreter. Prints rows a second."""

import json
import os
import sys
import time
from pathlib import Path

import mindspore.dataset as ds
from mindspore.mindrecord import FileReader, FileWriter
from records_workloads import as_rows, make


def rate(count, job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return count / (time.perf_counter() - start)


def write(path, schema, rows, shards, index):
    """The seconds until the commit returns, and until the files are on disk, as ours then are."""
    begun = time.perf_counter()
    writer = FileWriter(path, shards)
    writer.add_schema(schema)
    if index:
        writer.add_index(index)
    for start in range(0, len(rows), 1000):
        writer.write_raw_data(rows[start : start + 1000])
    writer.commit()
    committed = time.perf_counter()
    for file in Path(path).parent.glob(f"{Path(path).name}*"):
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
    return committed - begun, time.perf_counter() - begun


def main(workload, count, folder):
    schema, columns = make(workload, count)
    rows, cores = as_rows(columns), os.cpu_count()
    path = str(Path(folder, "mindspore"))
    narrow = [] if "shape" in schema["label"] else ["label"]
    result = {}
    for job, index in (("write", narrow), ("write, all indexed", []))[
        : 2 if len(schema) > 3 else 1
    ]:
        seconds = [
            write(f"{path}-{len(index)}-{shards}-", schema, rows, shards, index)
            for shards in {1, cores}
        ]
        result[job], result[f"{job}, synced"] = (count / min(s) for s in zip(*seconds, strict=True))
    path = f"{path}-{len(narrow)}-1-"

    def file_reader():
        assert sum(1 for _ in FileReader(path, cores).get_next()) == count

    def batches(shuffle):
        data = ds.MindDataset(path, shuffle=shuffle, num_parallel_workers=cores)
        found = data.batch(256).create_tuple_iterator(num_epochs=1, output_numpy=True)
        assert sum(len(batch[0]) for batch in found) == count

    result["read"] = max(
        rate(count, file_reader), rate(count, batches, False), rate(count, batches, True)
    )
    print(json.dumps(result))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
