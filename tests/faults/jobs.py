"""The jobs that faults are tried on. Each works in the current folder, which starts empty."""

import json
import os
import shutil
import signal
import time
from contextlib import chdir, closing, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from http.client import HTTPConnection, HTTPException
from importlib import import_module
from io import StringIO
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import retrieval_support
import shop
from faults.victims import Victim
from support import ROOT

import shardrec
from shardrec import records
from shardrec.artifacts.bundle import Bundle
from shardrec.artifacts.checkpoint import Checkpoint
from shardrec.artifacts.evaluations import Evaluations
from shardrec.artifacts.export_dir import versions
from shardrec.artifacts.model_dir import ModelDir, step_of
from shardrec.artifacts.update import decode
from shardrec.cli import main
from shardrec.config import save
from shardrec.sources.conversion import convert
from shardrec.workbench.tuning.study import read_study

ROWS = [
    {"user": f"u{n}", "item": n, "city": "Oslo", "price": n / 9, "seen": "p1|sale"}
    for n in range(9)
]
_RANKER = {
    "data_config.batch_size": 64,
    "model_config.multi_tower.towers[0].dnn.dropout_ratio": [0.1],
    "train_config.num_steps": 24,
    "train_config.save_checkpoints_steps": 4,
    "train_config.keep_checkpoint_max": 2,
    "train_config.optimizer_config[0].use_moving_average": True,
    "train_config.incr_save_config": "sparse_save_steps: 2 fs {}",
    "export_config.exporter_type": "best",
    "export_config.exports_to_keep": 2,
}
_RATE = "train_config.optimizer_config[0].adam_optimizer.learning_rate.constant_learning_rate"


def scores(model):
    return model.predict(ROWS)["probs"].to_numpy()


def opened(path):
    return shardrec.load(path, threads=1)


def hidden(*folders):
    """What a finished job should have cleared away."""
    return [str(path) for folder in folders for path in Path(folder).rglob(".*")]


class Inputs:
    """Data, configs and one finished run, which no fault touches."""

    def __init__(self, folder):
        self.folder, self.ranker = folder, folder / "ranker.config"
        with chdir(folder):
            Path("shop.config").write_text(shop.CONFIG)
            shop.write("train.csv", 1000)
            shop.write("eval.csv", 200, seed=2)
            paths = {f"{it}_input_path": str(folder / f"{it}.csv") for it in ("train", "eval")}
            save(shardrec.load_config("shop.config", paths | _RANKER), self.ranker)
            keeping = {"train_config.keep_checkpoint_max": 0, "export_config.exporter_type": "none"}
            keeping["train_config.save_checkpoints_steps"] = 2
            shardrec.train(shardrec.load_config(self.ranker, keeping), threads=1, progress=False)
        self.checkpoints = {step_of(it): it for it in ModelDir(folder / "run").checkpoints()}
        self.updates = sorted((folder / "run" / "incr_save").iterdir())
        self.scores = {step: scores(opened(path)) for step, path in self.checkpoints.items()}

    def step_of(self, model):
        """That of a stored model, once it has scored as the checkpoint of that step does."""
        np.testing.assert_allclose(scores(model), self.scores[model.step], atol=1e-5)
        return model.step


class Job:
    command = ()
    reports_errors = True
    """Whether it takes --json."""

    def __init__(self, inputs):
        self.inputs = inputs

    def prepare(self):
        """Put in the folder what is there before the job."""

    def warm_up(self):
        """Load its modules and kernels in this process, which victims are forked from."""
        with suppress(SystemExit), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            main(list(map(str, self.command)))

    def run(self, fault=None):
        return Victim([*self.command, "--json"], fault).outcome()

    def check(self):
        """After a fault: all that is on disk opens, and nothing that was there is lost."""
        raise NotImplementedError

    def result(self):
        """After the end: what must equal that of a job which met no fault."""
        raise NotImplementedError


class Training(Job):
    def __init__(self, inputs, config):
        super().__init__(inputs)
        self.command = "train", config, "--continue_train", "--threads=1"

    def prepare(self):
        self._saved_step = -1

    def run(self, fault=None):
        """While it is stopped, the same command is run beside it, as by a second scheduler."""
        first = Victim([*self.command, "--json"], fault)
        if not (fault and fault.kind == "SIGSTOP" and first.await_stop()):
            return first.outcome()
        try:
            second = super().run()
        finally:
            os.kill(first.pid, signal.SIGCONT)
            outcome = first.outcome()
        winner, loser = sorted([outcome, second], key=lambda it: it.status != 0)
        assert winner.status == 0, winner.log
        return replace(loser, place=outcome.place)

    def check(self):
        run = ModelDir("run")
        for path in run.best.checkpoints():
            Checkpoint(path)
        step = max((Checkpoint(path).step for path in run.checkpoints()), default=-1)
        assert step >= self._saved_step, f"the checkpoint of step {self._saved_step} is lost"
        self._saved_step = step
        Evaluations(run.evaluations).resume(step)
        if (config := run.path / "pipeline.config").exists():
            assert shardrec.load_config(config).model_dir == "run"

    def result(self):
        assert not hidden("run/checkpoints")
        return _weights("run") | {"metrics": [*_evaluations().values()][-1]}


def _weights(model_dir):
    """The dense variables, the tables, and the state of the optimizers of both."""
    last = ModelDir(model_dir).checkpoints()[-1]
    return {str(file): file.read_bytes() for file in last.glob("*.safetensors")}


def _evaluations():
    return json.loads(Path("run/evaluations.json").read_bytes())["steps"]


class RankerTraining(Training):
    """A network with dropout and averages, that keeps and exports its best, and sends updates."""

    def __init__(self, inputs):
        super().__init__(inputs, inputs.ranker)

    def check(self):
        super().check()
        for version in versions(Path("run/export/best")):
            self.inputs.step_of(opened(version))
        for file in Path("run/incr_save").glob("*.update"):
            decode(file.name, file.read_bytes())

    def result(self):
        assert not hidden("run/best", "run/incr_save")
        oldest, *_, newest = versions(Path("run/export/best"))
        follower = shardrec.Follower(oldest, threads=1)
        follower.poll()
        return {
            **super().result(),
            **_weights("run/best"),
            "evaluations": _evaluations(),
            "the exported step": Bundle(newest).step,
            "the step that updates lead to": self.inputs.step_of(follower.predictor),
        }


class WalsTraining(Training):
    """Its weights are its checkpoints' catalogues."""

    def __init__(self, inputs):
        edits = {"train_config.save_checkpoints_steps": 1, "train_config.keep_checkpoint_max": 2}
        rows, config = retrieval_support.clubs(), inputs.folder / "wals.config"
        edits["model_dir"] = "run"
        save(retrieval_support.wals_config(inputs.folder, rows, edits), config)
        super().__init__(inputs, config)


class RetrieverTraining(Training):
    """Two towers, whose checkpoints also hold a catalogue."""

    def __init__(self, inputs):
        rows = [(user[1:], item, 4.0, time) for user, item, time, _ in retrieval_support.clubs()]
        header, config = "userId,movieId,rating,timestamp", inputs.folder / "towers.config"
        events = retrieval_support.write_rows(inputs.folder / "ratings.csv", rows, header)
        edits = {"train_input_path": events, "model_dir": "run", "data_config.batch_size": 32}
        edits |= {"train_config.num_steps": 12, "train_config.save_checkpoints_steps": 3}
        save(shardrec.load_config(ROOT / "examples/retrieval/two_tower.config", edits), config)
        super().__init__(inputs, config)


class Export(Job):
    """Over a bundle that is there."""

    OLD, NEW = 4, 20

    def __init__(self, inputs):
        super().__init__(inputs)
        self.command = "export", inputs.checkpoints[self.NEW], "--export_dir=out", "--threads=1"

    def prepare(self):
        shardrec.export(self.inputs.checkpoints[self.OLD], "out", threads=1)

    def check(self):
        assert self.inputs.step_of(opened("out")) in (self.OLD, self.NEW)

    def result(self):
        assert not hidden("out")
        return {"step": self.inputs.step_of(opened("out")), "entries": len(os.listdir("out"))}  # noqa: PTH208


class VersionedExport(Export):
    """It adds a version, and deletes all others but the live one."""

    def __init__(self, inputs):
        super().__init__(inputs)
        self.command += "--versioned", "--keep=1"

    def prepare(self):
        for step in (self.OLD, 8, 12):
            shardrec.export(self.inputs.checkpoints[step], "out", versioned=True, threads=1)
        shardrec.promote("out", versions(Path("out"))[0].name)

    def check(self):
        assert self._steps()["live"] == self.OLD

    def _steps(self):
        numbered = sorted(Path("out").glob("[0-9]*"))
        steps = [self.inputs.step_of(opened(version)) for version in numbered]
        return {"versions": steps, "live": self.inputs.step_of(opened("out"))}

    def result(self):
        assert not hidden("out")
        return self._steps()


class Promotion(VersionedExport):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.command = "promote", "out"

    def check(self):
        assert self._steps()["live"] in (self.OLD, 12)

    def result(self):
        shardrec.rollback("out")
        assert opened("out").step == self.OLD
        shardrec.promote("out")
        return self._steps()


class Tuning(Job):
    """The pruner may act once five trials are complete."""

    def __init__(self, inputs):
        super().__init__(inputs)
        space = inputs.folder / "space.json"
        rates = {"low": 1e-4, "high": 0.1, "log": True}
        space.write_text(json.dumps({f"{_RATE}.learning_rate": rates}))
        self.command = "tune", inputs.ranker, "--space", space, "--trials=8", "--threads=1"
        self.command += "--train_config.num_steps=4", "--train_config.save_checkpoints_steps=2"

    def prepare(self):
        self._ended = []

    def _trials(self):
        study = read_study("run")
        ended = [it for it in (study.trials if study else []) if it.state != "running"]
        return [(it.number, it.state, it.parameters, it.intermediate_values) for it in ended]

    def check(self):
        before, self._ended = self._ended, self._trials()
        assert self._ended[: len(before)] == before, "a trial that had ended is lost"
        if Path("run/best.config").exists():
            shardrec.load_config("run/best.config")

    def result(self):
        assert not Path("run/.trials").exists()
        return {"trials": self._trials(), "best.config": Path("run/best.config").read_text()}


class RecordWriting(Job):
    """Three indexed MindRecord files, over a set of two."""

    def __init__(self, inputs):
        super().__init__(inputs)
        self.command = "records", "convert", inputs.folder / "train.csv", "out", "--overwrite"
        self.command += "--shards=3", "--index=user"

    def prepare(self):
        convert(str(self.inputs.folder / "eval.csv"), "out", shards=2)
        self._old = self._rows()

    def _rows(self):
        assert records.verify("out")["ok"]
        return list(records.open("out"))

    def check(self):
        assert (rows := self._rows()) == self._old or len(rows) == 1000

    def result(self):
        return {"rows": self._rows(), "files": sorted(map(str, Path().rglob("*")))}


class RecordReading(Job):
    """A MindRecord set into a Parquet file that is there."""

    command = "records", "convert", "in", "out.parquet", "--overwrite"

    def prepare(self):
        convert(str(self.inputs.folder / "train.csv"), "in")
        convert(str(self.inputs.folder / "eval.csv"), "out.parquet")

    def check(self):
        assert len(self.result()["rows"]) in (200, 1000)

    def result(self):
        return {"rows": pq.read_table("out.parquet", use_threads=False).to_pylist()}


class Serving(Job):
    """It is asked for scores while updates come, and two promotions among them.

    Every reply must be that of the checkpoint of its step. A server that is started again takes
    the same port, and must be up to date from its first reply.
    """

    reports_errors = False

    def prepare(self):
        """All that will come is on the disk already, so that a full one does not stop it."""
        self._port, self._version, self._steps, self._news = 0, None, {}, []
        Path("updates").mkdir()
        for step, update in zip(self.inputs.checkpoints, self.inputs.updates, strict=True):
            self._news.append((shutil.copy(update, "."), f"updates/{update.name}", step, None))
            if step in (2, 10, 18):
                made = shardrec.export(self.inputs.checkpoints[step], "live", versioned=True)
                shardrec.promote("live")
                pointer = shutil.copy("live/live.json", f"pointer-{step}")
                self._news.append((pointer, "live/live.json", step, made.version))
                self._steps[made.version] = step
        self._deliver()
        self._deliver()

    def warm_up(self):
        for module in ("launch", "app"):
            import_module(f"shardrec.serving.http.{module}")
        for module in ("loops.auto", "protocols.http.auto", "lifespan.on"):
            import_module(f"uvicorn.{module}")
        self._deliver()
        self.check()

    def _deliver(self):
        source, target, self._step, version = self._news.pop(0)
        self._version = version or self._version
        Path(source).replace(target)

    def run(self, fault=None):
        flags = f"--port={self._port}", "--updates=updates", "--poll_seconds=0.005"
        server = Victim(["serve", "live", *flags], fault)
        try:
            with suppress(ConnectionError, HTTPException):
                if found := server.await_line(r"at http://127\.0\.0\.1:(\d+),"):
                    self._port = int(found[1])
                    self._drive(server)
        finally:
            server.terminate()
            outcome = server.outcome()
        has_finished = not self._news and outcome.status == 128 + signal.SIGTERM
        return replace(outcome, status=0) if has_finished else outcome

    def _drive(self, server):
        link = HTTPConnection("127.0.0.1", self._port, timeout=120)
        with closing(link):
            while not os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                with suppress(ConnectionRefusedError):  # It listens once the model is warm.
                    link.connect()
                    break
                time.sleep(0.005)
            assert self._ask(link) == (self._version, self._step), "it started behind"
            while self._news:
                self._deliver()
                deadline = time.monotonic() + 120
                while self._ask(link) != (self._version, self._step):
                    assert time.monotonic() < deadline, f"it never came to step {self._step}"
                    time.sleep(0.005)

    def _ask(self, link):
        link.request("POST", "/predict", json.dumps({"rows": ROWS}))
        reply = json.load(link.getresponse())
        version, _, step = reply["version"].partition("+")
        step = int(step or self._steps[version])
        np.testing.assert_allclose(reply["outputs"]["probs"], self.inputs.scores[step], atol=1e-5)
        return version, step

    def check(self):
        assert self.result() == {"step": self._step}

    def result(self):
        follower = shardrec.Follower("live", "updates", threads=1)
        follower.poll()
        return {"step": self.inputs.step_of(follower.predictor)}


JOBS = {
    "training": (RankerTraining, WalsTraining, RankerTraining, RetrieverTraining),
    "export": (Export, VersionedExport, Promotion),
    "tuning": (Tuning,),
    "records": (RecordWriting, RecordReading, RecordWriting),
    "serving": (Serving,),
}
"""The forms of each, which take turns."""
