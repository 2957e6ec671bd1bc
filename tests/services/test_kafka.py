"""Topics as input. A model with the file's scores saw each message once, and in its order."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing, contextmanager
from itertools import islice
from types import SimpleNamespace

import pytest
from services import clicks, servers
from services.clicks import BATCH, ROWS

import shardrec
from shardrec.artifacts.model_dir import ModelDir, find_checkpoint, step_of
from shardrec.config import save
from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError, DataError, InputError, RetryableError
from shardrec.sources import Layout, input_location, open_source, windows
from shardrec.sources.kafka import consumer as kafka_consumer
from shardrec.training.interrupts import InterruptedRunError

EPOCH = int(time.time()) - 3600
SECRET = "hunter2hunter2"


class Topic:
    """Message N is from second N after EPOCH."""

    def __init__(self, address, is_mock=True):
        from confluent_kafka import Producer, admin

        self.address, self.name, self.sent = address, f"shardrec-test-{uuid.uuid4().hex}", 0
        if not is_mock:
            client = admin.AdminClient({"bootstrap.servers": address})
            client.create_topics([admin.NewTopic(self.name, 4)])[self.name].result(60)
        self._producer = Producer({"bootstrap.servers": address, "log_level": 0})
        self._producer.list_topics(self.name, 60)  # The mock makes a topic on first use.

    def send(self, messages, partitions=4):
        for message in messages:
            value = clicks.line(message) if isinstance(message, dict) else message
            at = {"partition": self.sent % partitions, "timestamp": 1000 * (EPOCH + self.sent)}
            self._producer.produce(self.name, value, **at)
            self.sent += 1
        assert self._producer.flush(60) == 0

    def edits(self, *roles, **settings):
        settings = {"server": self.address, "topic": self.name} | settings
        fields = {
            f"kafka_{r}_input.{k}": v for r in roles or ["train"] for k, v in settings.items()
        }
        return {"data_config.input_type": "KafkaInput"} | fields

    def windows(self, edits=None, batch_size=BATCH, **options):
        root = Ledger(clicks.config("unused", self.edits() | (edits or {}))).root
        layout = Layout.from_config(root.data_config)
        source = open_source(layout, input_location(root, "train"), ["click", "item"])
        return windows(source, batch_size=batch_size, **options)

    def items(self, edits=None, **options):
        return [
            item for w in self.windows(edits, **options) for item in w.table["item"].to_pylist()
        ]


def numbered(numbers):
    return [ROWS[0] | {"item": number} for number in numbers]


def saved_steps(folder):
    return [step_of(path) for path in ModelDir(folder).checkpoints()]


@contextmanager
def meanwhile(condition, action):
    thread = threading.Thread(target=lambda: (servers.wait_until(condition), action()), daemon=True)
    thread.start()
    yield
    thread.join()


@pytest.fixture
def topic(broker):
    return Topic(broker, is_mock=servers.REAL_KAFKA not in os.environ)


@pytest.fixture
def own_mock():
    with servers.mock_kafka() as (address, process):
        yield Topic(address), process


def test_a_topic_gives_the_files_model_and_metrics(topic, from_file, tmp_path):
    topic.send(ROWS)
    result = clicks.train(tmp_path, topic.edits("train", "eval"))
    assert clicks.scores(tmp_path) == from_file.scores
    assert result.metrics == from_file.metrics
    assert shardrec.load(tmp_path).predict_files(from_file.file, tmp_path / "out.csv") == len(ROWS)
    assert shardrec.check(clicks.config(tmp_path, topic.edits())).rows == {"train": len(ROWS)}


def test_a_killed_trainer_loses_and_repeats_nothing(topic, from_file, tmp_path):
    topic.send(ROWS[: 8 * BATCH + 5])
    edits = topic.edits() | {
        "train_config.save_checkpoints_steps": 5,
        "train_config.log_step_count_steps": 1,
    }
    file = save(clicks.config(tmp_path / "run", edits), tmp_path / "model.config")
    command = [sys.executable, "-m", "shardrec", "train", file, "--threads", 1]
    with servers.running(command, stderr=subprocess.PIPE, text=True) as trainer:
        assert any("step 8/" in line for line in trainer.stderr)
    assert trainer.returncode == -signal.SIGKILL
    assert saved_steps(tmp_path / "run") == [5]
    topic.send(ROWS[topic.sent :])
    clicks.train(tmp_path / "run", edits, continue_train=True)
    assert clicks.scores(tmp_path / "run") == from_file.scores


def test_a_broker_that_goes_away_is_waited_for(own_mock, from_file, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(kafka_consumer, "PATIENCE", 1)
    topic, process = own_mock
    topic.send(ROWS[: 5 * BATCH + 3], partitions=1)

    def interrupt():
        process.send_signal(signal.SIGSTOP)
        servers.wait_until(lambda: "Waiting for the broker" in caplog.text)
        time.sleep(3)  # Past the socket's timeout, so that the connection is dropped.
        process.send_signal(signal.SIGCONT)
        topic.send(ROWS[topic.sent :], partitions=1)

    edits = topic.edits(config_global=["socket.timeout.ms=1500"])
    with meanwhile(lambda: saved_steps(tmp_path), interrupt):
        clicks.train(tmp_path, edits | {"train_config.save_checkpoints_steps": 5})
    assert "the broker answers" in caplog.text
    assert clicks.scores(tmp_path) == from_file.scores


def test_an_evaluation_waits_only_if_its_run_can_stop_it(own_mock, monkeypatch):
    topic, process = own_mock
    topic.send(numbered([7]))
    assert topic.items() == [7]
    monkeypatch.setattr(kafka_consumer, "PATIENCE", 0)
    process.send_signal(signal.SIGSTOP)
    with pytest.raises(RetryableError, match="no answer"):
        topic.items()
    with pytest.raises(RetryableError, match="stopped while waiting"):
        topic.items(stop=lambda: True)
    assert topic.items(stop=lambda: process.send_signal(signal.SIGCONT)) == [7]


@pytest.mark.parametrize("way", ["signal", "file", "dead_line"])
def test_an_endless_run_stops_while_the_topic_is_idle(topic, from_file, tmp_path, way, monkeypatch):
    topic.send(ROWS[: 3 * BATCH + 7])
    endless = {
        "train_config.num_steps": 0,
        "train_config.save_checkpoints_secs": 1,
        "train_config.enable_oss_stop_signal": True,
        "train_config.dead_line": "20990101 00:00:00",
        "data_config.num_epochs": 1,
    }
    actions = {
        "signal": lambda: os.kill(os.getpid(), signal.SIGTERM),
        "file": (tmp_path / "OSS_STOP_SIGNAL").touch,
        "dead_line": lambda: patch.setattr(time, "time", lambda: 5e9),
    }
    with (
        monkeypatch.context() as patch,
        meanwhile(lambda: 3 in saved_steps(tmp_path), actions[way]),
    ):
        if way == "signal":
            with pytest.raises(InterruptedRunError, match="saved at step 3"):
                clicks.train(tmp_path, topic.edits() | endless)
        else:
            assert clicks.train(tmp_path, topic.edits() | endless).steps == 3
    position = find_checkpoint(tmp_path).training().notes["position"]
    assert position["offsets"] == dict.fromkeys("0123", 3 * BATCH // 4)
    topic.send(ROWS[topic.sent :])
    clicks.train(tmp_path, topic.edits(), continue_train=True)
    assert clicks.scores(tmp_path) == from_file.scores


def test_a_run_stops_before_any_message_has_come(topic, tmp_path):
    edits = topic.edits() | {"train_config.dead_line": "20200101 00:00:00"}
    assert clicks.train(tmp_path, edits).steps == 0


def test_every_position_resumes_with_the_rest(topic):
    topic.send(numbered(range(30)), partitions=3)
    topic.send(numbered(range(30, 41)))
    [window] = islice(topic.windows(batch_size=8), 1)
    for used in (0, 8, 13, 40):
        assert topic.items(start=window.position(used)) == list(range(used, 41))
    earlier = window.position(8)
    del earlier["offsets"]["3"]  # As if that partition had been added since.
    assert topic.items(start=earlier) == list(range(8, 41))


def test_fine_tuning_goes_on_from_its_source_unless_told_otherwise(topic, tmp_path):
    def offsets(name, **settings):
        edits = topic.edits(**settings) | {"train_config.num_steps": 2}
        if name != "first":
            edits["train_config.fine_tune_checkpoint"] = str(tmp_path / "first")
        clicks.train(tmp_path / name, edits)
        return find_checkpoint(tmp_path / name).training().notes["position"]["offsets"]["0"]

    topic.send(ROWS, partitions=1)
    assert offsets("first") == 2 * BATCH
    assert offsets("next") == 4 * BATCH
    assert offsets("moved", offset_info='{"0": 100}') == 100 + 2 * BATCH


def test_another_topic_is_not_resumed(topic, tmp_path):
    topic.send(ROWS[:BATCH])
    clicks.train(tmp_path, topic.edits() | {"train_config.num_steps": 1})
    with pytest.raises(DataError, match="not the input that the run was reading"):
        clicks.train(tmp_path, topic.edits(topic="other"), continue_train=True)


def test_reading_starts_at_offset_info(topic):
    topic.send(numbered(range(12)))
    expected = [2, 3, 5, 6, 7, 8, 9, 10, 11]
    assert topic.items(topic.edits(offset_info='{"0": 2, "1": 1}')) == expected
    for offsets, cause in (
        ('{"4": 0}', "partitions are 0 to 3"),
        ('{"1": 4}', "past its end at 3"),
    ):
        with pytest.raises(DataError, match=cause):
            topic.items(topic.edits(offset_info=offsets))


@pytest.mark.parametrize("second", [-5, 7, 18])
def test_reading_starts_at_offset_time(topic, second):
    topic.send(numbered(range(20)))
    edits = topic.edits(offset_time=str(EPOCH + second))
    assert topic.items(edits) == list(range(max(second, 0), 20))


def test_expired_offsets_are_an_error(own_mock):
    topic, _ = own_mock
    topic.send(numbered(range(BATCH)), partitions=1)
    # The client fetches little ahead, and the mock keeps only the last 5 MB of a partition.
    edits = topic.edits(
        config_global=["queued.min.messages=1"], config_topic=["auto.offset.reset=earliest"]
    )
    with closing(topic.windows(edits, epochs=0)) as live:
        position = next(live).position(BATCH)
        for _ in range(20):
            topic.send([ROWS[0] | {"user": "u" * 600_000}], partitions=1)
        with pytest.raises(DataError, match="partition 0: messages expired"):
            next(live)
    with pytest.raises(DataError, match=r"the checkpoint starts at offset 16, but .* expired"):
        topic.items(start=position)
    with pytest.raises(DataError, match=r"offset_info starts at offset 0, but .* expired"):
        topic.items(topic.edits(offset_info='{"0": 0}'))


@pytest.mark.parametrize("epochs", [0, 1])
def test_expired_markers_of_transactions_are_no_lost_messages(topic, monkeypatch, epochs):
    """The mock writes no markers, so each partition's end is put one past its last message."""
    import confluent_kafka

    class Transactional(confluent_kafka.Consumer):
        def consume(self, *arguments):
            return [later(it) if it.error() else it for it in super().consume(*arguments)]

        def get_watermark_offsets(self, *arguments):
            first, end = super().get_watermark_offsets(*arguments)
            return first, end + 1

    def later(end):
        return SimpleNamespace(
            error=end.error, partition=end.partition, offset=lambda: end.offset() + 1
        )

    topic.send(numbered(range(BATCH + 1)))
    with monkeypatch.context() as patch:
        patch.setattr(confluent_kafka, "Consumer", Transactional)
        with closing(topic.windows(epochs=epochs)) as stream:
            position = next(stream).position(BATCH)
    each = BATCH // 4  # Partition 0 has a row left, and the others only their markers.
    assert position["offsets"] == {"0": each} | dict.fromkeys("123", each + 1)


def test_a_read_that_ends_leaves_out_what_comes_later(topic):
    topic.send(numbered(range(BATCH + 1)))
    first = next(stream := topic.windows())
    topic.send(numbered(range(100)))
    assert [len(window.table) for window in (first, *stream)] == [BATCH, 1]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("1,2,3", "found 1 columns, but input_fields declares 9"),
        (ROWS[0] | {"item": "many"}, "'many' is not a number"),
        (clicks.line(ROWS[0] | {"item": "é"}).encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_message_is_named_or_skipped(topic, message, cause):
    topic.send([*numbered(range(5)), message, *numbered([5])])
    with pytest.raises(DataError, match=f"partition 1, offset 1: .*{cause}"):
        topic.items()
    lenient = {"data_config.ignore_error": True, "data_config.max_skipped_share": 0.2}
    assert topic.items(lenient) == list(range(6))
    with pytest.raises(DataError, match="1 of 7 rows read are bad"):
        topic.items({"data_config.ignore_error": True})


def test_line_ends_and_empty_messages_are_no_fault(topic, caplog):
    topic.send([clicks.line(numbered([1])[0]) + "\r\n", None, "", *numbered([2])])
    assert topic.items() == [1, 2]
    assert "left out 2" in caplog.text


def test_a_wrong_address_is_given_up_on(monkeypatch, tmp_path):
    monkeypatch.setattr(kafka_consumer, "PATIENCE", 0)
    with servers.refusing_port() as port, pytest.raises(RetryableError, match="Connection refused"):
        clicks.train(tmp_path, unreachable(port))


@pytest.mark.parametrize("code", ["TOPIC_AUTHORIZATION_FAILED", "GROUP_AUTHORIZATION_FAILED"])
def test_a_lack_of_rights_is_not_worth_retrying(topic, monkeypatch, code):
    """The mock forbids nothing, so the error comes as librdkafka would deliver it."""
    import confluent_kafka as kafka

    class Forbidden(kafka.Consumer):
        def consume(self, *_):
            error = kafka.KafkaError(getattr(kafka.KafkaError, code))
            return [SimpleNamespace(error=lambda: error, partition=lambda: None)]

    monkeypatch.setattr(kafka, "Consumer", Forbidden)
    with pytest.raises(InputError, match="its rights to the topic and the group"):
        topic.items()


def unreachable(port, **settings):
    settings = {"server": f"{servers.HOST}:{port}", "topic": "clicks"} | settings
    edits = {f"kafka_train_input.{name}": value for name, value in settings.items()}
    return edits | {"data_config.input_type": "KafkaInput"}


def test_a_dry_run_contacts_no_broker(tmp_path, monkeypatch):
    monkeypatch.delattr(kafka_consumer.TopicConsumer, "__init__")
    with servers.refusing_port() as port:
        config = clicks.config(tmp_path, unreachable(port) | {"train_config.num_steps": 0})
        report = shardrec.check(config, dry_run=True, threads=1)
    assert report.ok and report.dry_run.steps == 3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"offset_info": "{'0': 1}"}, "offset_info\n  Write JSON"),
        ({"offset_info": '{"0": -1}'}, "offset_info\n  Write JSON"),
        ({"offset_time": "yesterday"}, "offset_time\n  'yesterday' is not a time"),
        ({"topic": "data/train.csv"}, "replace kafka_train_input with train_input_path"),
        ({"config_global": ["plugin.library.paths=x"]}, "would run code"),
        ({"config_global": ["sasl.kerberos.kinit.cmd=true"]}, "would run code"),
        ({"config_global": ["sasl.kerberos.principal=me; true"]}, "would run code in a shell"),
        ({"config_global": ["sasl.kerberos.keytab=$(true)"]}, "would run code in a shell"),
        (
            {"config_global": [f"sasl.password {SECRET}"]},
            r"config_global\[0\]\n  Write one setting",
        ),
    ],
)
def test_a_faulty_setting_is_refused(settings, cause):
    root = Ledger(clicks.config("unused", unreachable(0, **settings))).root
    with pytest.raises(ConfigError, match=cause) as caught:
        input_location(root, "train")
    assert SECRET not in str(caught.value)


def test_a_stored_config_takes_its_secrets_from_the_environment(topic, tmp_path, monkeypatch):
    topic.send(ROWS[: 2 * BATCH])
    login = ["sasl.mechanism=PLAIN", f"sasl.password={SECRET}"]
    edits = topic.edits("train", "eval", config_global=login) | {"train_config.num_steps": 1}
    trained = clicks.train(tmp_path, edits)
    stored = shardrec.load_config(tmp_path / "pipeline.config", {"train_config.num_steps": 2})
    assert stored.kafka_eval_input.config_global == ["sasl.mechanism=PLAIN", "sasl.password=***"]
    assert clicks.scores(tmp_path)  # Scoring asks no broker.
    with pytest.raises(InputError, match="Set SHARDREC_KAFKA_SASL_PASSWORD in the environment"):
        shardrec.evaluate(tmp_path)
    monkeypatch.setenv("SHARDREC_KAFKA_SASL_PASSWORD", SECRET)
    assert shardrec.evaluate(tmp_path)["auc"] == trained.metrics["auc"]
    assert shardrec.train(stored, threads=1, continue_train=True).steps == 2
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not [file for file in files if SECRET.encode() in file.read_bytes()]


def test_secrets_are_never_shown(topic, tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG, "shardrec")
    topic.send(ROWS[:BATCH])
    edits = topic.edits(config_global=[f"sasl.password={SECRET}"]) | {"train_config.num_steps": 1}
    clicks.train(tmp_path, edits)
    location = input_location(Ledger(clicks.config(tmp_path, edits)).root, "train")
    with pytest.raises(InputError, match=r'Invalid value "\*\*\*"') as caught:
        topic.items(topic.edits(config_global=[f"sasl.oauthbearer.method={SECRET}"]))
    assert SECRET not in f"{caplog.text} {capfd.readouterr()} {location!r} {caught.value}"
