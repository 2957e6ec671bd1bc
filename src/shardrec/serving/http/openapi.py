"""What the server says of itself: the model's own fields, and example requests that work."""

from importlib import metadata
from typing import Any

from shardrec.serving.http import tf_serving
from shardrec.serving.http.settings import Settings
from shardrec.serving.scorer import Scorer

Json = dict[str, Any]

_TYPES = {"STRING": "string", "INT32": "integer", "INT64": "integer", "BOOL": "boolean"}
_TEXT, _WHOLE, _TRUTH = ({"type": kind} for kind in ("string", "integer", "boolean"))
_ANY_OBJECT = {"type": "object"}
_REFUSALS = {
    "400": "The body is faulty. The message names the row and the field.",
    "408": "The body took too long to arrive.",
    "413": "The request is too large.",
    "429": "The queue is full.",
    "503": "Too many large bodies are arriving.",
}


def schema(scorer: Scorer) -> Json:
    """The body of GET /schema."""
    return {
        "inputs": scorer.predictor.input_schema,
        "outputs": [
            {"name": name, "type": tf_serving.type_name(kind), "shape": shape}
            for name, (kind, shape) in scorer.output_types.items()
        ],
        "example": {"rows": scorer.predictor.example_rows[:2]},
        "version": scorer.version,
    }


def _object(required: bool = True, /, **properties: Json) -> Json:
    listed = {"required": list(properties)} if required and properties else {}
    return {"type": "object", "properties": properties, **listed}


def _list(items: Json, **limits: int) -> Json:
    return {"type": "array", "items": items, **limits}


def _content(shape: Json, example: Json | None = None) -> Json:
    return {"application/json": {"schema": shape, **({"example": example} if example else {})}}


def _failure(description: str) -> Json:
    return {"description": description, "content": _content(_object(error=_TEXT))}


def _get(summary: str, reply: Json) -> Json:
    responses = {"200": {"description": summary, "content": _content(reply)}}
    return {"get": {"summary": summary, "responses": responses}}


def _post(summary: str, body: Json, example: Json, reply: Json) -> Json:
    operation = _get(summary, reply)["get"]
    operation["responses"] |= {status: _failure(why) for status, why in _REFUSALS.items()}
    content = _content(body | {"additionalProperties": False}, example)
    return {"post": operation | {"requestBody": {"required": True, "content": content}}}


def _cells(scorer: Scorer) -> dict[str, Json]:
    cells = {}
    for field in scorer.predictor.input_schema:
        value = {"type": _TYPES.get(field["type"], "number"), "nullable": True}
        about = f"{field['type']}; null stands for {field['default']!r}."
        if key := field.get("joined_by"):
            about = f"{field['type']}; optional. Unless it is given, it is looked up by {key}."
        cells[field["name"]] = {"description": about, "anyOf": [value, _list(value)]}
    return cells


def _own_paths(scorer: Scorer, settings: Settings) -> Json:
    row = _object(False, **_cells(scorer))
    names = {"type": "string", "enum": list(scorer.output_types)}
    body = _object(
        False, rows=_list(row, maxItems=settings.max_rows), common=row, outputs=_list(names)
    )
    outputs = _object(False, **dict.fromkeys(scorer.output_types, _list({})))
    paths = {
        "/predict": _post(
            "Score rows. Each field is in every row, or once in common.",
            body | {"required": ["rows"]},
            schema(scorer)["example"],
            _object(outputs=outputs, version=_TEXT, step=_WHOLE),
        ),
        "/health": _get(
            "The version in service",
            _object(status=_TEXT, version=_TEXT, step=_WHOLE, fresh=_TRUTH),
        ),
        "/schema": _get("The model's inputs and outputs, and an example request", _ANY_OBJECT),
        "/metrics": _get("Metrics for Prometheus", _TEXT),
    }
    paths["/metrics"]["get"]["responses"]["200"]["content"] = {"text/plain": {"schema": _TEXT}}
    if scorer.predictor.can_recommend:
        one = {"anyOf": [_TEXT, _WHOLE]}
        lists = dict.fromkeys(["recent", "allow", "deny"], _list(one))
        k = _WHOLE | {"minimum": 1, "default": 10}
        paths["/recommend"] = _post(
            "The best items for a user, for a user's features, or after some recent items",
            _object(False, user=one, features=row, k=k, include_seen=_TRUTH, **lists),
            {"user": scorer.example_user, "k": 10},
            _object(items=_list(one), scores=_list({"type": "number"}), version=_TEXT),
        )
    return paths


def _tf_serving_paths(scorer: Scorer, settings: Settings) -> Json:
    def parameter(name: str, example: str, pattern: str) -> Json:
        shape = _TEXT | {"pattern": pattern}
        return {"name": name, "in": "path", "required": True, "schema": shape, "example": example}

    cells = {name: cell for name, cell in _cells(scorer).items() if name in scorer.input_names}
    body = _object(
        False,
        instances=_list(_object(**cells), maxItems=settings.max_rows),
        inputs=_object(**{name: _list(cell) for name, cell in cells.items()}),
        signature_name={"type": "string", "enum": [tf_serving.SIGNATURE]},
    )
    name = parameter("name", settings.model_name or "model", "^[^/:]+$")
    version = parameter("version", tf_serving.version_of(scorer), "^[0-9]+$")
    example, paths = {"instances": scorer.predictor.example_rows[:2]}, {}
    for suffix, parameters in ("", [name]), ("/versions/{version}", [name, version]):
        for verb, path in {
            ":predict": _post("Score instances or inputs", body, example, _ANY_OBJECT),
            "": _get("The model's status", _ANY_OBJECT),
            "/metadata": _get("The model's signature", _ANY_OBJECT),
        }.items():
            for operation in path.values():
                operation |= {"parameters": parameters, "tags": ["As TensorFlow Serving"]}
                operation["responses"]["404"] = _failure("Another name or version is in service.")
            paths["/v1/models/{name}" + suffix + verb] = path
    return paths


def document(scorer: Scorer, settings: Settings) -> Json:
    paths = _own_paths(scorer, settings) | _tf_serving_paths(scorer, settings)
    about = {"title": "shardrec", "version": metadata.version("shardrec")}
    described: Json = {"openapi": "3.0.3", "info": about, "paths": paths}
    if settings.token:
        bearer = {"token": {"type": "http", "scheme": "bearer"}}
        described["components"] = {"securitySchemes": bearer}
        for operation in (o for name in paths.keys() - {"/health"} for o in paths[name].values()):
            operation["security"] = [{"token": []}]
            operation["responses"]["401"] = _failure("The token is missing or wrong.")
    return described
