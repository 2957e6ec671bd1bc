"""From the rows of a request's body to a typed `Query`, or to an error that names the row."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any

import pyarrow as pa

from shardrec.errors import InputError
from shardrec.serving.http.wire import parsed
from shardrec.serving.scorer import Query, Scorer, TooLargeError
from shardrec.sources.reader import batch_of

PREDICT_KEYS = ("rows", "common", "outputs")


def check_count(count: int, max_rows: int) -> None:
    if count > max_rows:
        raise TooLargeError(
            f"The request has {count:,} rows, and the limit is {max_rows:,}. "
            "Send fewer at a time, or raise --max_rows."
        )


def predict_query(scorer: Scorer, content: Mapping[str, Any], max_rows: int) -> Query:
    """The body of POST /predict."""
    common, outputs = content.get("common"), content.get("outputs")
    if not isinstance(common, dict | None):
        raise InputError('common holds the values that all rows share, as in {"user_id": "u7"}.')
    if outputs is not None and not (type(outputs) is list and set(map(type, outputs)) <= {str}):
        raise InputError('outputs is a list of names, as in ["probs"].')
    return rows_query(scorer, "rows", content.get("rows"), max_rows, common or {}, outputs)


def rows_query(
    scorer: Scorer,
    key: str,
    rows: Any,
    max_rows: int,
    common: Mapping[str, Any],
    outputs: Sequence[str] | None = None,
) -> Query:
    """`key` is what the body calls the rows. Fields that the model does not read are ignored."""
    locate = partial("{}[{}]".format, key)
    shared = {name: common[name] for name in scorer.input_names if name in common} if common else {}
    shared |= {name: common[name] for name in scorer.optional_names if common.get(name) is not None}
    typed = scorer.json_rows(tuple(shared)).read(rows) if isinstance(rows, bytes) else None
    if typed is None:
        if not isinstance(rows := parsed(rows), list):
            raise InputError(f'Give "{key}", a list of objects. GET /schema lists their fields.')
        check_count(len(rows), max_rows)
        typed = _typed(scorer, rows, shared, locate)
    check_count(len(typed), max_rows)
    return scorer.query(typed, shared, outputs, locate)


def _typed(
    scorer: Scorer, rows: list[Any], shared: Mapping[str, Any], locate: Callable[[int], str]
) -> pa.RecordBatch:
    if set(map(type, rows)) - {dict}:
        at = next(at for at, row in enumerate(rows) if not isinstance(row, dict))
        raise InputError(f"{locate(at)}: a row is an object of fields and their values.")
    names = [name for name in scorer.input_names if name not in shared]
    columns: dict[str, Sequence[Any]]
    try:
        if len(names) > 1 and rows:
            columns = dict(
                zip(names, zip(*map(itemgetter(*names), rows), strict=True), strict=True)
            )
        else:
            columns = {name: [row[name] for row in rows] for name in names}
    except KeyError:
        at, row = next((at, row) for at, row in enumerate(rows) if not row.keys() >= set(names))
        raise InputError(f"{locate(at)}: {missing(names, row)}") from None
    for name in scorer.optional_names:
        if name not in shared and any(name in row for row in rows):
            columns[name] = [row.get(name) for row in rows]
    if shared:
        for at, row in enumerate(rows):
            for name in row.keys() & shared.keys():
                if row[name] != shared[name]:
                    cause = "has another value in common. Give it in one place."
                    raise InputError(f"{locate(at)}: field {name} {cause}")
    return scorer.typed(columns, locate) if columns else batch_of([], [], len(rows))


def missing(names: Sequence[str], given: Mapping[str, Any]) -> str:
    first, *others = (name for name in names if name not in given)
    more = f" (as are {', '.join(others[:5])}{', ...' * (len(others) > 5)})" if others else ""
    alike = [key for key in islice(given, 10_000) if key.strip().lower() == first.lower()]
    way_out = f"Rename {alike[0]!r:.60}." if alike else "Give its value, or null for its default."
    return f"field {first} is missing{more}. {way_out}"
