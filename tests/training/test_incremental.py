import json
import shutil
import socket
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from services.servers import mock_kafka

import shardrec
from shardrec.artifacts import update, update_folder, update_topic
from shardrec.artifacts.checksums import manifest_checksum
from shardrec.errors import ConfigError, DataError, InputError, RetryableError
from shardrec.training import publisher

ROWS = [{"user": f"u{n}", "item": n % 40, "price": n / 1000} for n in range(1000)]
EVERY_4 = {"incr_save_config.sparse_save_steps": 4, "keep_checkpoint_max": 0}
RATE = "learning_rate { constant_learning_rate { learning_rate: 0.02 } }"


def scores(model):
    predictor = model.predictor if isinstance(model, shardrec.Follower) else shardrec.load(model)
    return predictor.predict(ROWS)["logits"].to_numpy()


def at(step):
    return f"run/checkpoints/step-{step:09}"


def follower_at(step, *arguments, **options):
    shardrec.export(at(step), "base", **options)
    return shardrec.Follower("base", *arguments, threads=1)


def files():
    return {int(path.stem[-9:]): path for path in sorted(Path("run/incr_save").iterdir())}


def assert_scores_as(follower, model):
    np.testing.assert_allclose(scores(follower), scores(model), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "optimizer",
    [
        f"adam_optimizer {{ {RATE} }} use_moving_average: true",
        f"adam_optimizer {{ {RATE} beta1: 0.1 }}",  # Its rows come to rest within the run.
        f"adam_optimizer {{ {RATE} beta1: 0.9 beta2: 0.8 }}",  # Its rows never do.
        f"adagrad_optimizer {{ {RATE} }}",
    ],
)
def test_each_update_scores_as_an_export_at_its_step(project, optimizer):
    edits = EVERY_4 | {"optimizer_config[0]": optimizer, "save_checkpoints_steps": 3}
    project.train("run", edits | {"num_steps": 6})
    follower = follower_at(3)
    for step in (9, 12, 21):
        project.train("run", edits | {"num_steps": step}, continue_train=True)
        assert follower.poll()
        assert (follower.predictor.step, follower.problem) == (step, None)
        assert_scores_as(follower, "run/export/final")
    assert follower.predictor.version.endswith("+21")
    assert not follower.poll()
    restarted = shardrec.Follower("base")
    restarted.poll()
    assert_scores_as(restarted, "run/export/final")


def test_an_update_holds_only_the_rows_that_changed(project):
    lazy = {"optimizer_config[0]": f"lazy_adam_optimizer {{ {RATE} }}"}
    project.train("run", EVERY_4 | lazy | {"num_steps": 11})
    assert list(files()) == [4, 8, 10, 11]
    before, after = project.weights(at(10)), project.weights(at(11))
    changed = update.decode("", files()[11].read_bytes()).rows
    assert len(changed) == 2
    for name, (ids, _) in changed.items():
        assert sorted(ids) == np.flatnonzero((before[name] != after[name]).any(1)).tolist()


def test_updates_can_follow_the_clock(project, monkeypatch):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

    clock, after_step = Clock(), publisher.Publisher.after_step
    monkeypatch.setattr(publisher, "time", clock)

    def a_second_later(self):
        clock.now += 1
        after_step(self)

    monkeypatch.setattr(publisher.Publisher, "after_step", a_second_later)
    project.train("run", {"incr_save_config.dense_save_secs": 3, "num_steps": 8})
    assert list(files()) == [3, 6, 8]


def test_a_resumed_run_takes_back_the_steps_that_were_lost(project):
    project.crash(28, "run", EVERY_4)
    follower = follower_at(10)
    follower.poll()
    assert follower.predictor.step == 28
    other = {"optimizer_config[0]": f"adagrad_optimizer {{ {RATE} }}", "num_steps": 22}
    project.train("run", EVERY_4 | other, continue_train=True)
    for each in (follower, shardrec.Follower("base")):
        assert each.poll()
        assert (each.predictor.step, each.problem) == (22, None)
        assert_scores_as(each, at(22))


@pytest.mark.parametrize("fault", ["gap", "damaged"])
def test_a_follower_stops_before_a_fault_until_it_is_mended(project, fault):
    project.train("run", EVERY_4)
    follower, file = follower_at(10), files()[24]
    whole = file.read_bytes()
    file.unlink() if fault == "gap" else file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    follower.poll()
    assert fault in follower.problem and "stays at step 20" in follower.problem
    assert_scores_as(follower, at(20))
    file.write_bytes(whole)
    assert follower.poll() and follower.problem is None
    assert_scores_as(follower, at(30))


def test_updates_of_another_run_or_format_are_not_applied(project):
    project.train("run", EVERY_4)
    project.train("other", EVERY_4)
    follower = follower_at(10, "other/incr_save")
    assert not follower.poll() and "another run" in follower.problem
    line, body = files()[12].read_bytes().split(b"\n", 1)
    about = json.loads(line) | {"format_version": 2}
    about["checksum"] = manifest_checksum(about)
    files()[12].write_bytes(json.dumps(about).encode() + b"\n" + body)
    follower = follower_at(10)
    assert not follower.poll() and "Upgrade shardrec" in follower.problem


@pytest.mark.parametrize("fault", ["nan", "repeated"])
def test_an_update_that_no_trainer_would_send_is_refused_despite_its_checksums(fault):
    ids, rows = np.array([3, 4]), np.ones((2, 4), np.float32)
    sound = update.Update(update.Header("a", 2, [("a", 1, 1)], False), {}, {"t": (ids, rows)})
    assert update.decode("x", update.encode(sound)).header.step == 2
    ids[1], rows[1, 1] = (4, np.nan) if fault == "nan" else (3, 1)
    with pytest.raises(DataError, match="x: is damaged"):
        update.decode("x", update.encode(sound))


def test_keep_secs_deletes_the_old_updates_that_a_checkpoint_covers(project, monkeypatch):
    hours = iter(range(1, 1000))
    clock = SimpleNamespace(time_ns=lambda: next(hours) * 3600 * 10**9)
    monkeypatch.setattr(update_folder, "time", clock)  # An hour passes between two updates.
    project.train("run", EVERY_4 | {"incr_save_config.fs.keep_secs": 9000})
    assert list(files()) == [16, 20, 24, 28, 30]
    follower = follower_at(20)
    assert follower.poll() and follower.problem is None
    assert_scores_as(follower, "run")


def test_updates_that_failed_are_made_up_for(project, monkeypatch):
    write, down = update_folder.FolderWriter.write, range(14, 31)

    def failing(self, header, data):
        if header.step in down:
            raise RetryableError("the disk is full.")
        return write(self, header, data)

    monkeypatch.setattr(update_folder.FolderWriter, "write", failing)
    with pytest.raises(RetryableError, match="The run is saved"):
        project.train("run", EVERY_4)
    down = ()
    project.train("run", EVERY_4, continue_train=True)
    for step in (10, 20):
        follower = follower_at(step)
        follower.poll()
        assert_scores_as(follower, at(30))


def test_a_request_in_flight_sees_one_whole_model(project):
    project.train(
        "run", {"save_checkpoints_steps": 2, "keep_checkpoint_max": 0, "num_steps": 12} | EVERY_4
    )
    expected = {step: scores(at(step)) for step in files()}
    Path("arriving").mkdir()
    follower, seen, done = follower_at(2, "arriving"), [], threading.Event()
    first = follower.predictor

    def ask():
        while not done.is_set():
            predictor = follower.predictor
            seen.append((predictor.step, predictor.predict(ROWS)["logits"].to_numpy()))

    (asking := threading.Thread(target=ask)).start()
    try:
        for file in files().values():
            shutil.copy(file, "arriving")
            follower.poll()
    finally:
        done.set()
        asking.join()
    assert follower.predictor.step == 12 and seen
    for step, found in [*seen, (2, first.predict(ROWS)["logits"].to_numpy())]:
        np.testing.assert_allclose(found, expected[step], rtol=0, atol=1e-6)


@pytest.fixture
def kafka():
    with mock_kafka() as (address, _):
        yield {"incr_save_config.kafka.server": address, "incr_save_config.kafka.topic": "weights"}


def test_updates_go_through_kafka_past_its_message_size(project, kafka):
    edits = kafka | {
        "save_checkpoints_steps": 1,
        "model_config.multi_tower.final_dnn": "hidden_units: 20000",
    }
    project.train("run", edits | {"num_steps": 1})
    follower = follower_at(1)
    assert not follower.poll() and follower.problem is None
    assert next(Path("base").glob("*/dense.safetensors")).stat().st_size > 1_100_000
    project.train("run", edits | {"num_steps": 3}, continue_train=True)
    for each in (follower, shardrec.Follower("base")):
        assert each.poll() and each.problem is None
        assert_scores_as(each, at(3))
        each.close()


def test_a_follower_notices_what_kafka_has_dropped(project, kafka):
    project.train("run", kafka | {"num_steps": 10})
    project.train("run", {"num_steps": 20}, continue_train=True)
    project.train("run", kafka, continue_train=True)
    follower = follower_at(10)
    assert not follower.poll() and "gap" in follower.problem
    assert not follower.poll() and "gap" in follower.problem
    follower.close()


def test_a_broker_that_is_down_loses_no_training(project, monkeypatch):
    pytest.importorskip("confluent_kafka")
    monkeypatch.setattr(update_topic, "SECONDS_TO_WAIT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        server = f"127.0.0.1:{deaf.getsockname()[1]}"
        edits = {"incr_save_config.kafka": f'server: "{server}" topic: "weights"'}
        with pytest.raises(RetryableError, match="The run is saved"):
            project.train("run", edits)
        follower = shardrec.Follower("run/export/final")
        assert not follower.poll() and server in follower.problem
        follower.close()
    assert follower.predictor.step == 30


def test_settings_that_cannot_work_are_refused(project, kafka):
    with pytest.raises(ConfigError, match="DataHub"):
        project.train("run", {"incr_save_config.datahub.topic": "weights"})
    field = "incr_save_config.kafka.consumer.config_global"
    with pytest.raises(InputError, match="would run code"):
        project.train("run", kafka | {field: "linger.ms=1, plugin.library.paths=none.so"})
    with pytest.raises(InputError, match="lingr"):
        project.train("run", kafka | {field: "lingr.ms=1"})
    project.train("run")
    with pytest.raises(InputError, match="no incr_save_config"):
        shardrec.Follower("run")
