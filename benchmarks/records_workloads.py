"""The rows of the record benchmarks. NumPy only, so that MindSpore's interpreter can load it."""

import numpy as np

BLOB_BYTES = 100_000


def make(workload, count):
    """The schema, and a NumPy array or a list for each column."""
    rng = np.random.default_rng(0)
    label = rng.integers(0, 2, count, np.int32)
    if workload in ("scalars", "strings"):
        columns = {"label": label}
        columns |= {f"I{i}": rng.random(count, np.float32) for i in range(1, 14)}
        for i, ids in enumerate(_ids(rng, count).T, 1):
            words = [f"{value * 2654435761 % 2**32:08x}" for value in ids.tolist()]
            columns[f"C{i}"] = words if workload == "strings" else ids.copy()
    elif workload == "arrays":
        dense = rng.random((count, 13), np.float32)
        columns = {"label": label[:, None], "dense": dense, "ids": _ids(rng, count)}
    else:
        columns = {"label": label, "data": [rng.bytes(BLOB_BYTES) for _ in range(count)]}
    return {name: _definition(column) for name, column in columns.items()}, columns


def as_rows(columns):
    values = [c.tolist() if getattr(c, "ndim", 0) == 1 else c for c in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def _ids(rng, count):
    """26 categories with skewed values, from ten to ten million of them."""
    return (np.geomspace(10, 1e7, 26) ** rng.random((count, 26))).astype(np.int64)


def _definition(column):
    if isinstance(column, list):
        return {"type": "string" if isinstance(column[0], str) else "bytes"}
    shape = {"shape": list(column.shape[1:])} if column.ndim > 1 else {}
    return {"type": column.dtype.name, **shape}
