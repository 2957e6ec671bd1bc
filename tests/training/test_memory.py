"""The plan of a run's memory, and the refusal of a run that cannot fit."""

import errno
import os
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch

import shardrec
from shardrec import memory
from shardrec.artifacts import model_dir
from shardrec.artifacts.model_dir import find_checkpoint, load_model
from shardrec.config.ledger import Ledger
from shardrec.embedding.array_file import ArrayFile
from shardrec.embedding.records import FileRecords
from shardrec.errors import ConfigError, InputError, RetryableError
from shardrec.training import memory_plan
from shardrec.training.expected_rows import distinct_ids
from shardrec.training.learner import Learner
from shardrec.training.settings import Settings

USER = "feature_config.features[0]"
USERS = "input_layer/user_embedding/embedding_weights"
WIDE = {f"{USER}.embedding_dim": 4096, f"{USER}.hash_bucket_size": 10**8}


def plan(project, edits, **options):
    return shardrec.check(project.config("run", edits), threads=1, **options).memory


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, size: random.zipf(1.1, size),
        lambda random, size: random.zipf(1.5, size),
        lambda random, size: random.integers(100_000, size=size),
        lambda random, size: random.integers(2**60, size=size),
    ],
)
def test_a_fiftieth_of_the_ids_brackets_the_number_of_distinct_ones(draw):
    ids = draw(np.random.default_rng(0), 1_000_000)
    least, likely = distinct_ids(np.unique(ids[:20_000], return_counts=True)[1], 50)
    true = len(np.unique(ids))
    assert true / 20 < least < 1.05 * true and 0.8 * true < likely < 8 * true


def test_the_plan_counts_the_rows_that_a_run_makes_and_not_the_buckets(project, caplog):
    project.train("trained", WIDE)
    assert "not fit" not in caplog.text
    rows = find_checkpoint("trained").table_rows()
    alone, shared = plan(project, WIDE), plan(project, WIDE, nproc=2, nnodes=2)
    assert alone.rows == shared.rows == rows
    assert alone.needs["memory"].tables == pytest.approx(rows[USERS] * 4096 * 12, rel=0.02)
    assert shared.needs["memory"].tables == pytest.approx(rows[USERS] * 4096 * 3, rel=0.05)
    assert shared.needs["memory"].available == alone.needs["memory"].available // 2
    assert "for each of 4 ranks" in str(shared)


def test_a_run_that_cannot_fit_is_refused_and_files_are_a_way_out(project, monkeypatch, caplog):
    monkeypatch.setattr(memory_plan, "memory_limit", lambda _: 10_000_000)
    with pytest.raises(ConfigError, match=r"(?s)cannot fit.*at least 20\.\d MB.*table_dir"):
        project.train("run", WIDE)
    assert not Path("run").exists()
    assert "cannot fit" in shardrec.check(project.config("run", WIDE), threads=1).faults[0]
    assert project.train("run", WIDE | {"model_config.table_dir": "tables"}).steps == 30
    assert "may not fit" in caplog.text
    assert project.train("short", WIDE | {"num_steps": 2}).steps == 2
    with pytest.raises(ConfigError, match="cannot fit"):
        project.train("tuned", WIDE | {"num_steps": 2, "fine_tune_checkpoint": "run"})


def test_weights_are_planned_for_a_device_if_there_is_one(project):
    root = Ledger(project.config("run", WIDE)).root
    with pytest.raises(ConfigError, match=r"(?s)of device memory.*place_embedding_on_cpu"):
        memory_plan.require_room(Learner(root).model, Settings(root), None, device_free=10**7)


def test_a_full_gpu_is_one_error_with_the_ways_out(project, monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(Learner, "step", full)
    with pytest.raises(RetryableError, match=r"batch_size.*place_embedding_on_cpu.*--nproc"):
        project.train("run")


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/pod/box", "pod/memory.max"), ("4:memory:/pod/box", "memory/memory.limit_in_bytes")],
)
def test_the_limit_is_that_of_the_tightest_cgroup(tmp_path, monkeypatch, line, file):
    (tmp_path / "pod/box").mkdir(parents=True)
    (tmp_path / "memory").mkdir()
    (tmp_path / "pod/box/memory.max").write_text("max\n")
    (tmp_path / file).write_text("1000\n")
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    assert memory.memory_limit(sharers=4) == 250


def test_a_checkpoint_too_large_for_memory_is_scored_from_files(project, monkeypatch):
    metrics = project.train("run").metrics
    monkeypatch.setattr(model_dir, "memory_limit", lambda: 1000)
    assert isinstance(load_model(find_checkpoint("run")).tables.stores[0].records, FileRecords)
    assert shardrec.evaluate("run", threads=1)["loss"] == pytest.approx(metrics["loss"])


def test_a_table_dir_that_cannot_be_made_is_named(project):
    with pytest.raises(InputError, match=r"train\.csv/tables: a table cannot be kept here"):
        project.train("run", {f"{USER}.table_dir": "train.csv/tables"})


def test_a_table_dir_that_takes_no_files_is_not_worth_retrying():
    with pytest.raises(InputError, match=r"^/proc/tables: a table cannot be kept here"):
        ArrayFile("/proc/tables")


def test_a_disk_that_fills_under_a_table_costs_only_the_unsaved_steps(project, monkeypatch):
    in_files, allocate, calls = {f"{USER}.table_dir": "tables"}, os.posix_fallocate, count()

    def filling(file, start, size):
        if next(calls):  # The restored rows fit, and those of later steps do not.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        allocate(file, start, size)

    project.train("run", in_files | {"num_steps": 2})
    with monkeypatch.context() as patch:
        patch.setattr(os, "posix_fallocate", filling)
        with pytest.raises(RetryableError, match=r"^tables: .*No space left.*Free some space"):
            project.train("run", in_files, continue_train=True)
    project.train("run", in_files, continue_train=True)
    project.train("whole", in_files)
    assert not project.differing("run", "whole")
