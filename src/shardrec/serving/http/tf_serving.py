"""The bodies of TensorFlow Serving's REST API, so that its clients need no change."""

import base64
import re
from collections.abc import Mapping
from typing import Any

from shardrec.errors import InputError
from shardrec.serving.http.queries import check_count, missing, rows_query
from shardrec.serving.http.wire import parsed
from shardrec.serving.scorer import Outputs, Query, Scorer

PATH = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]+))?(?P<verb>:predict|/metadata|)"
)
KEYS = ("instances", "inputs", "signature_name")
SIGNATURE = "serving_default"
_TYPES = {"float32": "FLOAT", "float64": "DOUBLE", "object": "STRING"}


def version_of(scorer: Scorer) -> str:
    """Its versions are numbers: a checkpoint goes by its step, and updates do not count."""
    return scorer.version.partition("+")[0].removeprefix("step-")


def type_name(kind: str) -> str:
    """TensorFlow's name for a NumPy type, which is also a config's."""
    return _TYPES.get(kind, kind.upper())


def predict_query(scorer: Scorer, content: Mapping[str, Any], max_rows: int) -> Query:
    if content.get("signature_name") not in (None, "", SIGNATURE):
        raise InputError(f'The only signature_name is "{SIGNATURE}".')
    if ("instances" in content) == ("inputs" in content):
        raise InputError('Give either "instances", a list of rows, or "inputs", their columns.')
    names = scorer.input_names
    if "instances" in content:
        rows = content["instances"]
        if len(names) == 1 and isinstance(rows := parsed(rows), list):  # It needs no name.
            check_count(len(rows), max_rows)
            rows = [row if isinstance(row, dict) else {names[0]: row} for row in rows]
        return rows_query(scorer, "instances", rows, max_rows, {})
    given = content["inputs"]
    if len(names) == 1 and isinstance(given, list):
        given = {names[0]: given}
    if not isinstance(given, dict):
        raise InputError("inputs is an object with a list of values for each field.")
    if not given.keys() >= set(names):
        raise InputError(f"inputs: {missing(names, given)}")
    names = [*names, *filter(given.__contains__, scorer.optional_names)]
    for name in names:
        if not isinstance(given[name], list):
            raise InputError(f"inputs: field {name} must be a list, with a value for each row.")
    check_count(max((len(given[name]) for name in names), default=0), max_rows)
    locate = "inputs, row {}".format
    rows = scorer.typed({name: given[name] for name in names}, locate)
    return scorer.query(rows, {}, None, locate)


def without_base64(value: Any, depth: int = 5) -> Any:
    """The body with each {"b64": ...} replaced by its text."""
    if depth and isinstance(value, list):
        return [without_base64(item, depth - 1) for item in value]
    if not (depth and isinstance(value, dict)):
        return value
    if value.keys() != {"b64"}:
        return {key: without_base64(item, depth - 1) for key, item in value.items()}
    try:
        return base64.b64decode(value["b64"], validate=True).decode()
    except (ValueError, TypeError):
        raise InputError(f"{value['b64']!r:.60} is not the Base64 of UTF-8 text.") from None


def predictions(content: Mapping[str, Any], outputs: Outputs) -> dict[str, Any]:
    """In the request's own format. A sole output goes without its name."""
    first, *others = outputs.values()
    if "inputs" in content:
        return {"outputs": outputs if others else first}
    rows = [dict(zip(outputs, row, strict=True)) for row in zip(first, *others, strict=True)]
    return {"predictions": rows if others else first}


def status(scorer: Scorer) -> dict[str, Any]:
    fine = {"error_code": "OK", "error_message": ""}
    live = {"version": version_of(scorer), "state": "AVAILABLE", "status": fine}
    return {"model_version_status": [live]}


def metadata(scorer: Scorer, name: str) -> dict[str, Any]:
    def tensor(name: str, kind: str, shape: tuple[int, ...]) -> dict[str, Any]:
        sizes = [{"size": str(size), "name": ""} for size in (-1, *shape)]
        shaped = {"dim": sizes, "unknown_rank": False}
        return {"dtype": f"DT_{kind}", "tensor_shape": shaped, "name": f"{name}:0"}

    fields = [field for field in scorer.predictor.input_schema if field["required"]]
    signature = {
        "inputs": {field["name"]: tensor(field["name"], field["type"], ()) for field in fields},
        "outputs": {
            output: tensor(output, type_name(kind), shape)
            for output, (kind, shape) in scorer.output_types.items()
        },
        "method_name": "tensorflow/serving/predict",
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": version_of(scorer)},
        "metadata": {"signature_def": {"signature_def": {SIGNATURE: signature}}},
    }
