"""A marker stands for each secret, and is searched for in all output and in every written file."""

import json
import sys
from pathlib import Path

import pytest
from services import clicks, servers
from support import status_of

from shardrec.artifacts.update_topic import Topic, TopicWriter
from shardrec.config import edit, parse_config, to_text
from shardrec.config.redaction import without_secrets
from shardrec.errors import ConfigError, InputError
from shardrec.logins import hide_logins

MARK = "hunter2"
ADDRESS = f"vault://me:{MARK}@host/rows?day=1&token={MARK}"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Commands in a folder, with a source for vault:// that insists on the login."""
    (info := tmp_path / "site" / "vault-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: vault\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[shardrec.sources]\nvault = vault:rows\n")
    (info.parent / "rows.json").write_text(json.dumps(clicks.ROWS))
    (info.parent / "vault.py").write_text(
        "import json, pathlib, pyarrow\n"
        "def rows(path):\n"
        f"    assert path == {ADDRESS!r}\n"
        "    text = pathlib.Path(__file__).with_name('rows.json').read_text()\n"
        "    return pyarrow.Table.from_pylist(json.loads(text))\n"
    )
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))  # For tuning's workers.
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        code = status_of(command.split())
        output = "".join(capfd.readouterr())
        assert code == status, output
        assert MARK not in output
        return output

    yield run
    sys.modules.pop("vault", None)


def holding_the_mark(folder):
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    assert files
    return [file for file in files if MARK.encode() in file.read_bytes()]


def test_no_command_shows_or_stores_a_secret(run):
    with servers.mock_kafka() as (broker, _):
        login = f"client.id=a,sasl.username={MARK},ssl.key.password={MARK}"
        updates = f'server: "{broker}" topic: "t" consumer {{ config_global: "{login}" }}'
        edits = {
            "train_input_path": ADDRESS,
            "data_config.holdout.share": 0.3,
            "train_config.num_steps": 4,
            "train_config.incr_save_config": f"sparse_save_steps: 2 kafka {{ {updates} }}",
            "export_config.exporter_type": "final",
        }
        text = to_text(clicks.config("out/run", edits))
        Path("my.config").write_text(f"# Until May, sasl.password={MARK}\n{text}")
        run("train my.config")
        assert "resum" in run("train my.config --continue_train --train_config.num_steps=6").lower()
    Path("space.json").write_text('{"data_config.batch_size": [8, 16]}')
    run("tune my.config --space space.json --trials 1 --threads 1 --model_dir out/search")
    assert "holds no login" in run("eval out/run", 2)
    run("eval --pipeline_config_path my.config")
    run("export out/run --export_dir out/bundle")
    run(f"predict out/bundle --input_path {ADDRESS} --output_path out/scores.csv")
    run(f"report out/run out/bundle --eval_input_path {ADDRESS} --output out/report.html")
    run("check my.config --json")
    assert "sasl.username=***" in run("config show my.config")
    assert "*** -> ***" in run("config diff my.config out/run/pipeline.config")
    assert "client.id=a" in Path("out/search/best.config").read_text()
    assert not holding_the_mark("out")


@pytest.mark.parametrize(
    "text",
    [
        f'datahub_train_input {{ akSecret: "{MARK}" akId: "{MARK}" }}',
        f'train_config {{ incr_save_config {{ datahub {{ akSecret: "{MARK}" }} }} }}',
        f'kafka_eval_input {{ config_topic: [" ssl.key.pem = {MARK}", "{MARK}"] }}',
        f'kafka_eval_input {{ config_global: "sasl.oauthbearer.config=principal={MARK}" }}',
        f'kafka_eval_input {{ config_global: "client.id=a,sasl.password={MARK}" }}',
        f'kafka_train_input {{ server: "me:{MARK}@host:9092" }}',
        f'hive_train_input {{ host: "me:{MARK}@host" }}',
        f'binary_train_input {{ label_path: "s3://me:a/{MARK}@bucket/a" }}',
        f'feature_configs {{ vocab_file: "https://host/words?X-Amz-Signature={MARK}" }}',
        f'model_dir: "oss://me:a@{MARK}@bucket/run"',
    ],
)
def test_each_kind_of_secret_is_hidden_once_and_for_all(text):
    hidden = without_secrets(parse_config(text))
    assert MARK not in to_text(hidden) and "***" in to_text(hidden)
    assert without_secrets(hidden) == hidden


@pytest.mark.parametrize(
    "path", ["s3://bucket/me@home.csv", "hdfs://host:8020/a@b", "s3://b/day=2026010?/key=1", "a@b"]
)
def test_a_path_with_no_secret_stays_as_it_is(path):
    assert hide_logins(path) == path


@pytest.mark.parametrize(
    "text",
    [
        f"datahub_train_input {{ akSecret: {MARK} }}",
        f"datahub_train_input {{ akSecret:\n {MARK} }}",
        f'kafka_train_input {{ config_global: [\n"sasl.password={MARK}\n] }}',
        f'kafka_train_input {{ config_global: "sasl.password=a"{MARK}"" }}',
        f'hive_train_input {{ password: "{MARK}" }}',
        f'train_input_path: "s3://me:{MARK}@bucket',
        f'{{"kafka_train_input": {{"configGlobal": "sasl.password={MARK}"}}}}',
        f'{{"kafka_train_input": "sasl.password={MARK}",}}',
    ],
)
def test_a_line_that_does_not_parse_shows_no_secret(text):
    with pytest.raises(ConfigError, match=r"line \d") as caught:
        parse_config(text)
    assert MARK not in str(caught.value)


def test_a_wrong_edit_shows_no_secret(run):
    Path("my.config").touch()
    run(f"config show my.config --kafka_train_input.config_global=sasl.password={MARK}")
    run(f"config show my.config --kafka_train_input.config_globl=sasl.password={MARK}", 2)
    run(f"config show my.config --kafka_train_input.config_global=[sasl.password={MARK}", 2)
    run(f'config show my.config --kafka_train_input.config_global=["sasl.password={MARK}"', 2)
    run(f"config show s3://me:{MARK}@bucket/my.config", 2)
    with pytest.raises(ConfigError, match="takes text") as caught:
        edit(parse_config(""), {"datahub_train_input.akSecret": [MARK]})
    assert MARK not in str(caught.value)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sasl.oauthbearer.method": MARK}, r'Invalid value "\*\*\*"'),
        ({"plugin.library.paths\0": MARK}, "Write one setting"),
        ({"sasl.kerberos.principal": f"{MARK} x"}, "would run code"),
    ],
)
def test_the_settings_for_updates_are_guarded_too(settings, cause):
    with servers.mock_kafka() as (broker, _), pytest.raises(InputError, match=cause) as caught:
        TopicWriter(Topic(broker, "t"), settings)
    assert MARK not in str(caught.value)
