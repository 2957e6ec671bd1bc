"""`shardrec autotune`, and runs under the tables that it stores."""

import json
import logging
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from support import status_of

import shardrec
from shardrec.artifacts.rule_tables import VARIABLE, Machine, processor, read_tables, write_tables
from shardrec.kernels.threads import DEFAULT_RULES, Sharding, use_tuned_rules
from shardrec.runtime import use_threads
from shardrec.sharding import RuleTable
from shardrec.workbench.autotuning import search
from shardrec.workbench.autotuning.cells import cells_of, table_with
from shardrec.workbench.autotuning.timing import Neighbours, is_gain

HERE = Machine(processor(), 2)


@pytest.fixture
def file(tmp_path, monkeypatch, caplog):
    monkeypatch.delenv(VARIABLE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    caplog.set_level(logging.INFO, "shardrec")
    threads = torch.get_num_threads()
    yield tmp_path / "shardrec/rule_tables.json"
    use_threads(threads, tuned=False)
    use_tuned_rules({})


@pytest.fixture
def run(file, capsys):
    def run(*arguments, status=0):
        assert status_of(["autotune", "--threads=2", "--json", *arguments]) == status
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("kernel", DEFAULT_RULES)
def test_a_job_asks_for_the_bucket_that_it_measures(kernel):
    cell, asked = cells_of(kernel)[-1], []

    class Spy(Sharding):
        def tasks(self, name, *sizes):
            asked.append(name == kernel and cell.holds(*sizes))
            return super().tasks(name, *sizes)

    for job in search.jobs_for(kernel, cell.size, cell.second, seed=0):
        asked.clear()
        with Spy().in_force():
            job()
        assert any(asked)


def test_a_table_differs_from_the_default_only_in_its_cells():
    fractions = dict(zip(cells_of("pool")[1::4], (0.5, 0.25, 0.5, 0.2), strict=True))
    table = table_with("pool", fractions)
    for key in product([2**n + more for n in range(22) for more in (0, 1)], range(1, 40)):
        own = [fraction for cell, fraction in fractions.items() if cell.holds(*key)]
        assert table.lookup(*key) == (own[0] if own else DEFAULT_RULES["pool"].lookup(*key))


def test_only_a_gain_beyond_noise_counts():
    noise = np.random.default_rng(0).lognormal(0, 0.1, (200, 30, 2, 2))
    assert sum(map(is_gain, noise)) <= 4
    assert all(map(is_gain, noise * [1.3, 1]))
    assert not any(map(is_gain, noise * [[2, 1], [0.8, 1]]))


def test_a_poor_default_is_replaced_stored_shown_and_forgotten(run, file, monkeypatch):
    write_tables(file, {Machine("another", 2): {"als": RuleTable(0.5)}})
    monkeypatch.setitem(DEFAULT_RULES, "als", RuleTable(1e-4))
    monkeypatch.setitem(search.KERNELS, "als", search.KERNELS["als"]._replace(powers=range(6, 7)))
    # A clock that counts tasks, so that the outcome does not depend on the machine.
    costs = lambda rivals: [abs(it.tasks("als", 8192, 2048) - 8) + 1 for it in rivals]  # noqa: E731
    monkeypatch.setattr(search, "race", lambda _, rivals, n, __: np.tile(costs(rivals), (n, 2, 1)))
    table = run("--kernels=als", "--force")["kernels"]["als"]["table"]
    assert [RuleTable(table).lookup(size, 2048) for size in (8192, 99999)] == [1 / 8, 1e-4]
    assert run("--show")["machines"][1]["tables"] == {"als": table}
    run("--forget")
    assert list(read_tables(file)) == [Machine("another", 2)]


def test_it_measures_unless_the_machine_is_busy(run, file, monkeypatch):
    monkeypatch.setattr(Neighbours, "leave_room_for", lambda *_: False)
    assert "too busy" in run("--kernels=read", status=3)["error"]
    assert not read_tables(file)
    assert run("--kernels=read", "--seconds=0.3", "--force")["kernels"]["read"]["measured"]
    assert list(read_tables(file)) == [HERE]


def test_only_this_machines_tables_are_used_and_a_config_wins(file, caplog):
    tables = {"pool": RuleTable(1 / 7)}
    write_tables(file, {HERE: tables, Machine("another", 1): tables})
    for threads, tasks in ((1, 1), (2, 7), (2, 7)):
        use_threads(threads)
        assert Sharding().tasks("pool", 1, 1) == tasks
    assert Sharding({"pool": RuleTable(0.5)}).tasks("pool", 1, 1) == 2
    assert len(caplog.messages) == 1


@pytest.mark.parametrize("text", ["", "[]", '{"version": "1"}', '{"version": 1, "machines": [3]}'])
def test_a_damaged_file_gets_one_warning_and_is_left_alone(run, file, caplog, text):
    file.parent.mkdir()
    file.write_text(text)
    use_threads(2)
    use_threads(2)
    (warning,) = caplog.messages
    assert str(file) in warning and "Delete it" in run(status=2)["error"]
    assert file.read_text() == text


def test_training_is_the_same_to_the_bit_under_any_stored_tables(project, file, monkeypatch):
    found = []
    for name, tasks in (("one", 1), ("three", 3), ("many", 500)):
        monkeypatch.setenv(VARIABLE, f"{name}.json")
        tables = dict.fromkeys(DEFAULT_RULES, RuleTable(1 / tasks))
        write_tables(Path(f"{name}.json"), {HERE: tables})
        shardrec.train(project.config(name, {"data_config.batch_size": 250}), threads=2)
        assert Sharding().tasks("merge", 1, 1) == tasks
        found.append(project.stored(name))
    assert found[0] and found[0] == found[1] == found[2]
