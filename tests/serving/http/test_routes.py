"""What a client sees of one server."""

import json
import select
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from support import status_of

import shardrec

TOKEN = "open-sesame"
TF = "/v1/models/clicks"


@pytest.fixture(scope="module")
def server(serving, clicks):
    limits = "--max_rows=2000", "--max_body_bytes=400000", "--max_queue_rows=40"
    with serving(clicks, "--model_name=clicks", *limits, SHARDREC_TOKEN=TOKEN) as server:
        server.client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield server


@pytest.fixture(scope="module")
def probs(clicks):
    predictor = shardrec.load(clicks, threads=1)
    return lambda rows: pytest.approx(predictor.predict(rows)["probs"].to_pylist(), abs=1e-6)


def refusal(reply):
    return reply.status_code, reply.json()["error"]


def test_it_listens_on_loopback(server):
    assert server.url.startswith("http://127.0.0.1:")


def test_rows_are_scored_in_order_with_the_version(server, rows, probs):
    reply = server.post("/predict", json={"rows": rows * 100, "outputs": ["probs"]}).json()
    assert reply == {"outputs": {"probs": probs(rows * 100)}, "version": "step-10", "step": 10}
    assert server.outputs([]) == {"logits": [], "probs": []}


def test_values_mean_what_they_would_in_a_file(server, probs):
    given = {"user": 7, "item": "3", "price": None, "seen": [1, 2], "click": 1, "note": {}}
    meant = {"user": "7", "item": 3, "price": 0.5, "seen": "1|2"}
    assert server.outputs([given])["probs"] == probs([meant])
    assert server.outputs([{}, {}], common=given)["probs"] == probs([meant] * 2)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"price": "cheap"}, "rows[3]: field price: 'cheap' is not a number"),
        ({"item": 1.5}, "rows[3]: field item: '1.5' is not a whole number"),
        ({"item": 10**30}, "rows[3]: field item:"),
        ({"user": {"id": 1}}, "rows[3]: field user:"),
        ({"user": ["a"]}, "rows[3]: field user: found a list"),
        ({"user": "\ud800"}, "rows[3]: field user:"),
        ({"seen": json.loads("[" * 500 + "]" * 500)}, "rows[3]: field seen:"),
        ({"seen": [[1]]}, "rows[3]: field seen:"),
        ({"seen": "1|x"}, "rows[3]: feature \"seen\"\n  'x' is not a whole number"),
        ({"price": float("inf")}, 'rows[3]: feature "price"'),
    ],
)
def test_a_bad_value_is_named_by_row_and_field(server, rows, cell, message):
    rows[3] |= cell
    status, error = refusal(server.post("/predict", content=json.dumps({"rows": rows})))
    assert (status, error[: len(message)]) == (400, message)
    for place, body in (
        ("rows[0]", {"rows": [rows[3]]}),
        ("common", {"rows": [{}], "common": rows[3]}),
    ):
        status, error = refusal(server.post("/predict", content=json.dumps(body)))
        assert (status, error.partition(":")[0]) == (400, place)
        assert next(iter(cell)) in error


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not JSON"),
        (b"\xff{", "not JSON"),
        (b"[]", "must be a JSON object"),
        (b"[" * 100_000, "nested too deeply"),
        (b"{}", 'Give "rows"'),
        (b'{"row": []}', "Did you mean rows?"),
        (b'{"rows": [{}, 3]}', "rows[1]: a row is an object"),
        (b'{"rows": [{"user": "a", "Item": 1}]}', "rows[0]: field item is missing (as are price"),
        (b'{"rows": [], "outputs": ["prob"]}', "Did you mean probs?"),
        (b'{"rows": [], "common": []}', "common holds"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_gets_its_cause(server, body, message):
    status, error = refusal(server.post("/predict", content=body))
    assert status == 400 and message in error


def test_a_row_may_repeat_common_but_not_contradict_it(server, rows, probs):
    common = {"user": rows[0]["user"]}
    assert server.outputs(rows[:1], common=common)["probs"] == probs(rows[:1])
    reply = server.post("/predict", json={"rows": rows, "common": common})
    assert refusal(reply)[1].startswith("rows[1]: field user has another value in common")


def test_requests_share_a_pass_and_a_bad_one_fails_alone(server, rows, probs):
    bodies = [{"rows": [row]} for row in rows]
    bodies += [{"rows": [{"item": 1}] * 2, "common": row | {"item": 1}} for row in rows[:4]]
    bodies.append({"rows": [rows[0] | {"seen": ["5", "6"]}]})
    expected = [probs([row | body.get("common", {}) for row in body["rows"]]) for body in bodies]
    passes = server.metric("shardrec_batch_rows_count")
    assert [reply["outputs"]["probs"] for _, reply in server.at_once(bodies)] == expected
    assert server.metric("shardrec_batch_rows_count") - passes == 3

    bodies.insert(5, {"rows": [rows[0], rows[1] | {"price": -1}]})
    status, bad = (replies := server.at_once(bodies)).pop(5)
    assert status == 400 and bad["error"].startswith('rows[1]: feature "price"')
    assert [reply["outputs"]["probs"] for _, reply in replies] == expected


def test_a_full_queue_refuses_and_then_recovers(server, rows):
    statuses = [status for status, _ in server.at_once([{"rows": rows}] * 8)]
    assert sorted(statuses) == [200] * 4 + [429] * 4
    assert len(server.outputs(rows)["probs"]) == len(rows)


def test_large_requests_are_refused(server, rows):
    def error_of(**request):
        status, error = refusal(server.post("/predict", **request))
        assert status == 413
        return error

    assert "2,001 rows" in error_of(json={"rows": rows[:1] * 2001})
    assert "400,000 bytes" in error_of(content=iter([b" " * 100_000] * 5))
    common = rows[0] | {"seen": "1|" * 50_000}
    assert "Repeated for 2,000 rows" in error_of(json={"rows": [{}] * 2000, "common": common})


def test_unfinished_bodies_cannot_fill_the_memory(server, rows):
    address = urlsplit(server.url)
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    links = [socket.create_connection((address.hostname, address.port)) for _ in range(34)]
    for link in links:
        link.sendall(f"{head}Content-Length: 400000\r\n\r\n".encode() + b" " * 399_000)
    answered = server.until(lambda: select.select(links, [], [], 0)[0])
    assert answered[0].recv(12) == b"HTTP/1.1 503"
    for link in links:
        link.close()
    server.until(lambda: server.post("/predict", json={"rows": rows * 300}).status_code == 413)


@pytest.mark.parametrize("given", ["", TOKEN, "Bearer open", f"Basic {TOKEN}", "Bearer é"])
def test_only_health_and_the_docs_page_need_no_token(server, given):
    headers = {"Authorization": given.encode()}
    for path in ("/predict", "/recommend", "/schema", "/metrics", "/openapi.json", TF):
        assert server.get(path, headers=headers).status_code == 401
    for path in ("/health", "/docs", "/docs/swagger-ui-bundle.js", "/docs/swagger-ui.css"):
        assert server.get(path, headers=headers).status_code == 200


def test_other_paths_and_methods_are_refused(server):
    for path in (
        "/docs/index.html",
        "/docs/%2e%2e/__init__.py",
        "/v1/models/a",
        f"{TF}/versions/9",
    ):
        assert server.get(path).status_code == 404
    assert server.get("/predict").headers["allow"] == "POST"
    assert "no catalogue" in refusal(server.post("/recommend", json={"user": "u1"}))[1]


def test_tensorflow_servings_formats_give_the_same_scores(server, rows, probs):
    rows[1]["user"], expected = {"b64": "dTc="}, probs(rows)
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    body = {"instances": rows, "signature_name": "serving_default"}
    predictions = server.post(f"{TF}:predict", json=body).json()["predictions"]
    assert [row["probs"] for row in predictions] == expected
    reply = server.post(f"{TF}/versions/10:predict", json={"inputs": columns}).json()
    assert reply["outputs"]["probs"] == expected
    for body in {"inputs": columns | {"item": [1]}}, {"inputs": columns, "instances": rows}, {}:
        assert server.post(f"{TF}:predict", json=body).status_code == 400


def test_tensorflow_servings_status_and_metadata_describe_the_model(server):
    [status] = server.get(TF).json()["model_version_status"]
    assert (status["version"], status["state"]) == ("10", "AVAILABLE")
    signatures = server.get(f"{TF}/metadata").json()["metadata"]["signature_def"]["signature_def"]
    inputs, outputs = (signatures["serving_default"][side] for side in ("inputs", "outputs"))
    assert [it["dtype"][3:] for it in inputs.values()] == ["STRING", "INT32", "FLOAT", "STRING"]
    assert outputs["probs"]["tensor_shape"]["dim"] == [{"size": "-1", "name": ""}]


def test_the_documented_examples_work(server):
    paths = server.get("/openapi.json").json()["paths"]
    posts = {path: item["post"] for path, item in paths.items() if "post" in item}
    assert len(posts) == 3
    for path, post in posts.items():
        path = path.format(**{it["name"]: it["example"] for it in post.get("parameters", ())})
        example = post["requestBody"]["content"]["application/json"]["example"]
        assert server.post(path, json=example).status_code == 200
    assert server.post("/predict", json=server.get("/schema").json()["example"]).is_success
    assert "//" not in server.get("/docs").text


def test_schemathesis_finds_no_server_error(server, tmp_path):
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += [f"--header=Authorization: Bearer {TOKEN}", f"--checks={checks}"]
    command += ["--max-examples=25", "--generation-deterministic", "--phases=examples,fuzzing"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_a_server_that_cannot_start_says_why(server, clicks, tmp_path, capsys):
    (tmp_path / "token").write_text("\n")
    for arguments, status, message in [
        ([clicks, f"--port={urlsplit(server.url).port}"], 3, "Cannot listen"),
        ([clicks, f"--token_file={tmp_path / 'token'}"], 2, "not empty"),
    ]:
        code = status_of(["serve", *arguments])
        assert code == status and message in capsys.readouterr().err
