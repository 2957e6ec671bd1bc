"""Inputs, configs, runs and exports in a real S3 server."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs
from services import clicks, servers
from services.clicks import ROWS
from services.model_server import served

import shardrec
from shardrec import stores
from shardrec.artifacts import mirror
from shardrec.artifacts.stored import resolve
from shardrec.config import read_edits, to_text
from shardrec.errors import DataError, InputError, RetryableError
from shardrec.sources import Field, Layout, open_source, windows
from shardrec.sources.conversion import convert
from shardrec.sources.files import find_files


class Bucket:
    """A new folder of the one bucket, since the server sets volumes aside for each of those."""

    def __init__(self, endpoint):
        self.name = f"tests/{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        self.system = fs.S3FileSystem(
            endpoint_override=endpoint,
            region="us-east-1",
            access_key=servers.S3_KEY,
            secret_key=servers.S3_SECRET,
            allow_bucket_creation=True,
        )
        self.system.create_dir(self.name)

    def put(self, name, data):
        with self.system.open_output_stream(f"{self.name}/{name}", compression=None) as stream:
            stream.write(data.encode() if isinstance(data, str) else data)
        return f"{self.url}/{name}"

    def get(self, name):
        return self.system.open_input_file(f"{self.name}/{name}").read()

    def names(self, folder):
        found = self.system.get_file_info(fs.FileSelector(f"{self.name}/{folder}", True))
        return sorted(info.base_name for info in found)


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    settings = {
        "AWS_ENDPOINT_URL_S3": s3_endpoint,
        "AWS_ACCESS_KEY_ID": servers.S3_KEY,
        "AWS_SECRET_ACCESS_KEY": servers.S3_SECRET,
        "OSS_ENDPOINT": s3_endpoint,
        "OSS_ACCESS_KEY_ID": servers.S3_KEY,
        "OSS_ACCESS_KEY_SECRET": servers.S3_SECRET,
    }
    for name, value in (servers.OFFLINE | settings).items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_SESSION_TOKEN", "OSS_SESSION_TOKEN", "AWS_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(mirror, "_mirrors", {})
    return Bucket(s3_endpoint)


def on_another_machine():
    mirror._mirrors.clear()


def put_rows(bucket, form, tmp_path):
    if form == "folder":
        bucket.put("rows/day=1/part-0", clicks.text(ROWS[:100]))
        bucket.put("rows/day=2/part-0", gzip.compress(clicks.text(ROWS[100:]).encode()))
        bucket.put("rows/_temporary/part-0", "half a ro")
        return f"{bucket.url}/rows/"
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "rows.parquet", row_group_size=50)
        return bucket.put("rows.parquet", (tmp_path / "rows.parquet").read_bytes())
    if form == "mindrecord":
        (lines := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
        convert(str(lines), str(tmp_path / "set" / "rows.mindrecord"))
        for file in (tmp_path / "set").iterdir():
            bucket.put(f"set/{file.name}", file.read_bytes())
        return f"{bucket.url}/set/rows.mindrecord"
    return bucket.put("rows.tsv", clicks.text()).replace("s3://", f"{form}://")


@pytest.mark.parametrize("form", ["s3a", "oss", "folder", "parquet", "mindrecord"])
def test_rows_in_a_store_give_the_files_model(bucket, from_file, tmp_path, form):
    url = put_rows(bucket, form, tmp_path)
    result = clicks.train(tmp_path / "run", {"train_input_path": url, "eval_input_path": url})
    assert clicks.scores(tmp_path / "run") == from_file.scores
    assert result.metrics == from_file.metrics


@pytest.mark.parametrize(
    "pattern", ["", "a", "*.csv", "*/*.csv", "**/1.csv", "a/[12].csv", "?", "a/*", "a/1.csv"]
)
def test_a_path_matches_what_it_would_locally(bucket, tmp_path, pattern):
    names = "a/1.csv a/2.csv a/_SUCCESS a/.1.csv.crc a/b/1.csv a-b/1.csv top.csv _logs/3.txt"
    for name in names.split():
        bucket.put(f"data/{name}", name)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    remote, local = (find_files(f"{root}/{pattern}") for root in (f"{bucket.url}/data", tmp_path))
    assert [file.read(0, 99) for file in remote] == [file.read(0, 99) for file in local]


def test_a_config_its_edits_and_its_vocabulary_are_read_there(bucket, from_file, tmp_path):
    config = clicks.config(tmp_path, {})
    day = config.feature_config.features[3]
    day.vocab_file = bucket.put("days.txt", "\n".join(day.vocab_list))
    day.ClearField("vocab_list")
    bucket.put("configs/model.config", to_text(config))
    edits = bucket.put("edits.json", json.dumps({"train_input_path": str(from_file.file)}))
    shardrec.train(shardrec.load_config(f"{bucket.url}/configs", read_edits(edits)), threads=1)
    assert clicks.scores(tmp_path) == from_file.scores


def test_scores_are_written_there(bucket, from_file):
    rows = bucket.put("rows.tsv", clicks.text())
    shardrec.load(from_file.run, threads=1).predict_files(rows, f"{bucket.url}/scores.parquet")
    scores = pq.read_table(pa.BufferReader(bucket.get("scores.parquet")))
    assert scores["logits"].to_pylist() == from_file.scores


def test_files_are_converted_there_and_not_overwritten_unasked(bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = bucket.put("rows.csv", "a,b\n1,x\n")
    assert convert(rows, f"{bucket.url}/rows.tfrecord") == 1
    with pytest.raises(InputError, match="exists already"):
        convert(f"{bucket.url}/rows.tfrecord", rows)
    assert convert(f"{bucket.url}/rows.tfrecord", rows, overwrite=True) == 1
    assert bucket.get("rows.csv") == b"a,b\n1,x\n"
    with pytest.raises(InputError, match="written to local files"):
        convert(rows, f"{bucket.url}/rows.mindrecord")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def before_each_read(monkeypatch):
    """Has an action done whenever an upload reads from its file."""
    open_path = Path.open

    def install(action):
        @contextmanager
        def opened(path, mode):
            with open_path(path, mode) as file:
                yield SimpleNamespace(read=lambda size: (action(file), file.read(size))[1])

        monkeypatch.setattr(Path, "open", opened)

    return install


def test_ctrl_c_leaves_no_part_of_a_file(bucket, tmp_path, before_each_read):
    def interrupt(file):
        if not file.tell():
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGINT)

    url = bucket.put("live.json", "old")
    (tmp_path / "new").write_text("new")
    before_each_read(interrupt)
    with pytest.raises(KeyboardInterrupt):
        stores.upload(tmp_path / "new", url)
    assert bucket.get("live.json") == b"new"


def test_an_upload_holds_little_of_its_file_in_memory(
    bucket, tmp_path, before_each_read, monkeypatch
):
    monkeypatch.setattr(stores, "_COPIES_IN_FLIGHT", 1)
    (file := tmp_path / "large").write_bytes(bytes(size := 6 * stores._COPY_BYTES))
    held = [pa.total_allocated_bytes()]
    before_each_read(lambda _: held.append(pa.total_allocated_bytes()))
    assert stores.upload(file, f"{bucket.url}/large").size == size
    assert max(held) - held[0] < size / 2


def test_a_file_too_large_for_the_store_is_refused_at_once(bucket, tmp_path):
    (file := tmp_path / "huge").touch()
    os.truncate(file, 105 * 10**9)
    with pytest.raises(InputError, match="holds 104 GB"):
        stores.upload(file, f"{bucket.url}/huge")


def test_a_full_disk_is_not_blamed_on_the_store(bucket):
    with pytest.raises(RetryableError, match=r"No space left on device\. Free some space"):
        stores.download(bucket.put("rows.tsv", "1"), Path("/dev/full"))


def test_a_store_may_be_silent_for_longer_than_its_clients_default(bucket):
    [options] = stores.connect(bucket.url)[0].__reduce__()[1]
    assert options["request_timeout"] == 60


@pytest.fixture
def run(bucket, from_file):
    """Trains in the bucket, with a checkpoint every 5 steps."""

    def train(edits=None, **options):
        usual = {
            "train_input_path": str(from_file.file),
            "eval_input_path": str(from_file.file),
            "train_config.save_checkpoints_steps": 5,
            "train_config.keep_checkpoint_max": 2,
        }
        return clicks.train(f"{bucket.url}/run", usual | (edits or {}), **options)

    return train


def test_a_run_there_resumes_and_loads_on_another_machine(bucket, run, from_file, monkeypatch):
    run({"train_config.num_steps": 12})
    on_another_machine()
    with pytest.raises(InputError, match="holds a run already"):
        run()
    result = run({"export_config.exporter_type": "final"}, continue_train=True)
    assert result.samples == 8 * clicks.BATCH
    assert bucket.names("run/checkpoints") == ["step-000000015", "step-000000020"]
    assert {"evaluations.json", "pipeline.config", "eval_val"} <= set(bucket.names("run"))
    on_another_machine()
    fetched, download = [], stores.download
    monkeypatch.setattr(stores, "download", lambda *to: (fetched.append(to[0]), download(*to)))
    assert clicks.scores(f"{bucket.url}/run") == from_file.scores
    assert {url.split("/")[-2] for url in fetched if "safetensors" in url} == {"step-000000020"}
    assert clicks.scores(f"{bucket.url}/run/export/final") == from_file.scores
    assert clicks.scores(f"{bucket.url}/run/checkpoints/step-000000020") == from_file.scores
    shardrec.evaluate(f"{bucket.url}/run", result_path="eval_result.txt")
    assert json.loads(bucket.get("run/eval_result.txt"))["auc"] == from_file.metrics["auc"]


def test_a_half_sent_checkpoint_is_never_taken(bucket, run, from_file, monkeypatch):
    upload = stores.upload

    def failing(file, url):
        if url.endswith("step-000000015/training.safetensors"):
            raise SystemError("the power failed")
        return upload(file, url)

    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(stores, "upload", failing)
        run()
    assert bucket.names("run/checkpoints")[-1] == "step-000000015"
    on_another_machine()
    assert resolve(f"{bucket.url}/run").path.name == "step-000000010"
    assert run(continue_train=True).samples == 10 * clicks.BATCH
    on_another_machine()
    assert clicks.scores(f"{bucket.url}/run/checkpoints/step-000000015") != from_file.scores
    assert clicks.scores(f"{bucket.url}/run") == from_file.scores


def test_a_damaged_checkpoint_gives_way_to_the_one_before(bucket, run, from_file):
    run()
    bucket.put("run/checkpoints/step-000000020/dense.safetensors", "rot")
    on_another_machine()
    assert run(continue_train=True).samples == 5 * clicks.BATCH
    on_another_machine()
    assert clicks.scores(f"{bucket.url}/run/checkpoints/step-000000020") == from_file.scores


def test_overwriting_deletes_the_run_and_no_other_file(bucket, run):
    bucket.put("run/notes.txt", "mine")
    run()
    on_another_machine()
    run({"train_config.num_steps": 3}, overwrite=True)
    assert bucket.names("run/checkpoints") == ["step-000000003"]
    assert bucket.get("run/notes.txt") == b"mine"


def test_the_stop_file_is_seen_there(bucket, run):
    bucket.put("run/OSS_STOP_SIGNAL", "")
    assert run({"train_config.enable_oss_stop_signal": True}).steps == 1


def test_a_second_run_in_the_same_place_is_noticed(bucket, run, monkeypatch):
    upload = stores.upload

    def with_rival(file, url):
        bucket.put("run/checkpoints/step-000000007/checkpoint.json", "{}")
        return upload(file, url)

    monkeypatch.setattr(stores, "upload", with_rival)
    with pytest.raises(RetryableError, match="another run has saved a checkpoint there"):
        run()


def test_exports_are_written_replaced_and_followed_there(bucket, from_file):
    one, many = f"{bucket.url}/one", f"{bucket.url}/many"
    stamps = set()
    for _ in range(3):
        on_another_machine()
        assert shardrec.export(from_file.run, one).path == one
        newest = shardrec.export(from_file.run, many, versioned=True, keep=2)
        shardrec.promote(many)
        stamps.add(resolve(many).stamp)
    assert (len(bucket.names("one")), len(bucket.names("many")), len(stamps)) == (2, 4, 3)
    on_another_machine()
    for url in (one, many, newest.path):
        assert clicks.scores(url) == from_file.scores
    assert shardrec.rollback(many).replaced == newest.version
    on_another_machine()
    assert resolve(many).path.name == bucket.names("many")[1]


def test_workers_follow_promotions_there_and_leave_no_copy(bucket, from_file, tmp_path):
    def promoted():
        shardrec.export(from_file.run, live, versioned=True)
        return shardrec.promote(live).version

    live, scratch = f"{bucket.url}/live", tmp_path / "scratch"
    scratch.mkdir()
    first = promoted()
    with served(tmp_path, live, "--workers=2", "--poll_seconds=0.2", TMPDIR=str(scratch)) as server:
        assert server.get("/health").json()["version"] == first
        server.until_health(version=promoted(), fresh=True)
        assert server.outputs(ROWS)["logits"] == pytest.approx(from_file.scores, abs=1e-5)
        assert list(scratch.rglob("dense.safetensors"))
    assert not list(scratch.rglob("*.safetensors"))


def test_updates_are_not_looked_for_there(from_file):
    with pytest.raises(InputError, match="a local folder or a Kafka topic"):
        shardrec.Follower(from_file.run, "s3://shop/updates")


def test_days_their_markers_and_their_columns_are_read_there(bucket):
    for name in "20260131/a", "20260131/_SUCCESS", "20260131/a.crc", "20260201/a":
        with bucket.system.open_output_stream(f"{bucket.name}/t/dt={name}") as stream:
            stream.write(b"7\n")
    layout = Layout({name: Field(name, pa.int32(), 0) for name in ("y", "dt")})
    days = f"{bucket.url}/t/dt={{20260131..20260201}}"
    [window] = windows(open_source(layout, days, ["y", "dt"]), batch_size=2)
    assert window.table.to_pydict() == {"y": [7, 7], "dt": [20260131, 20260201]}
    with pytest.raises(DataError, match="dt=20260201: has no _SUCCESS"):
        open_source(replace(layout, requires_success=True), days, ["y"])
    with pytest.raises(DataError, match="no data for 20260202"):
        find_files(days.replace("0201", "0202"))


def test_what_is_missing_is_named(bucket, from_file):
    with pytest.raises(DataError, match=f"{bucket.url}/day_.*: no file matches"):
        find_files(f"{bucket.url}/day_*.csv")
    with pytest.raises(DataError, match=f"{bucket.url}/run: does not exist"):
        shardrec.load(f"{bucket.url}/run")
    with pytest.raises(InputError, match=r"0 \.config files"):
        shardrec.load_config(f"{bucket.url}/model.config")


def test_a_wrong_key_is_bad_input_and_is_not_shown(bucket, monkeypatch):
    url = bucket.put("rows.tsv", "1")
    monkeypatch.setenv("OSS_ACCESS_KEY_SECRET", "hunter2")
    with pytest.raises(InputError, match="access is denied") as caught:
        find_files(url.replace("s3://", "oss://"))
    assert "hunter2" not in str(caught.value)


def test_a_store_that_is_down_is_worth_retrying(bucket, monkeypatch):
    with servers.refusing_port() as port, pytest.raises(RetryableError, match="Check the endpoint"):
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://{servers.HOST}:{port}")
        find_files(f"{bucket.url}/rows.tsv")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("s3://me:hunter2@bucket/rows.csv", "holds no login"),
        ("s3:///rows.csv", "names no bucket"),
        ("sss://bucket/rows.csv", "files are local, or at s3://"),
    ],
)
def test_a_faulty_address_is_refused_before_any_request(url, cause, monkeypatch):
    monkeypatch.delattr(stores, "_file_system")
    with pytest.raises(InputError, match=cause) as caught:
        find_files(url)
    assert "hunter2" not in str(caught.value)


def test_the_commands_take_addresses(bucket, from_file):
    def run_command(*words):
        command = [sys.executable, "-m", "shardrec", *words, "--threads", "1"]
        subprocess.run(command, check=True)

    edits = {"train_input_path": bucket.put("rows.tsv", clicks.text())}
    config = bucket.put("model.config", to_text(clicks.config("unused", edits)))
    run, export = f"{bucket.url}/run", f"{bucket.url}/live"
    run_command("train", config, "--model_dir", run)
    run_command("export", run, "--export_dir", export, "--export_done_file", "DONE")
    assert bucket.get("live/DONE") == b"ExportDone"
    assert clicks.scores(export) == from_file.scores
