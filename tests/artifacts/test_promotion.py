import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import DATA, status_of

import shardrec
from shardrec.artifacts.pointer import promoted
from shardrec.artifacts.stored import checkpoint_behind, resolve
from shardrec.errors import DataError, InputError


@pytest.fixture(autouse=True)
def four_versions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = DATA / "imports"
    shardrec.import_checkpoint(case / "pipeline.config", case / "adam" / "model.ckpt-4", "run")
    shardrec.export("run", "d/1", threads=1)
    for version in "234":
        shutil.copytree("d/1", f"d/{version}")


def live():
    return shardrec.load("d", threads=1).version


def export(**options):
    return shardrec.export("run", "d", versioned=True, threads=1, **options).version


def damage(version):
    file = next(Path("d", version).glob("model-*/dense.safetensors"))
    file.write_bytes(file.read_bytes()[::-1])


def test_exporting_alone_never_goes_live():
    first = export()
    with pytest.raises(DataError, match=r"no version is live yet. Run: shardrec promote d"):
        live()
    assert shardrec.promote("d").replaced is None
    second = export()
    assert live() == first
    assert shardrec.promote("d").version == live() == second


def test_each_rollback_undoes_one_promotion_and_never_toggles():
    for version in "13324":
        shardrec.promote("d", version)
    assert [shardrec.rollback("d").version for _ in range(3)] == ["2", "3", "1"]
    with pytest.raises(InputError, match="so 1 stays live"):
        shardrec.rollback("d")
    assert live() == "1"


def test_a_rollback_passes_over_what_is_gone_or_damaged(caplog):
    for version in "1234":
        shardrec.promote("d", version)
    shutil.rmtree("d/3")
    damage("2")
    assert shardrec.rollback("d").version == "1"
    assert "dense.safetensors: is missing or damaged" in caplog.text


def test_a_damaged_version_is_not_promoted_and_a_live_one_is_not_swapped_for_another():
    shardrec.promote("d", 1)
    damage("4")
    with pytest.raises(DataError, match=r"d/4/.*damaged"):
        shardrec.promote("d")
    assert live() == "1"
    shardrec.promote("d", 2)
    damage("2")
    with pytest.raises(DataError, match=r"d/2/.*damaged"):
        live()
    assert shardrec.rollback("d").version == live() == "1"


def test_pruning_spares_the_live_and_the_previous_version():
    for version in "132":
        shardrec.promote("d", version)
    added = export(keep=1)
    assert {path.name for path in Path("d").iterdir()} == {"2", "3", added, "live.json"}
    assert shardrec.rollback("d").version == "3"


def test_commands_at_once_lose_no_promotion_and_readers_see_a_whole_pointer():
    shardrec.promote("d", 1)
    for version in range(5, 20):
        shutil.copytree("d/1", f"d/{version}")
    with ThreadPoolExecutor(6) as pool:
        moves = [pool.submit(shardrec.promote, "d", version) for version in range(2, 20)]
        while not all(move.done() for move in moves):
            assert resolve("d").path.parent == Path("d")
    history = [path.name for path in promoted(Path("d"))]
    assert sorted(map(int, history)) == list(range(1, 20))
    for move in (move.result() for move in moves):
        assert history[history.index(move.version) - 1] == move.replaced


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is damaged"),
        ('{"format_version": 1, "live": "../run", "earlier": []}', "is damaged"),
        ('{"format_version": 2}', "Upgrade shardrec"),
    ],
)
def test_a_pointer_that_cannot_be_read_is_named(text, cause):
    Path("d/live.json").write_text(text)
    for use in live, lambda: shardrec.promote("d"):
        with pytest.raises(DataError, match=f"live.json: .*{cause}"):
            use()


def test_the_commands_report_the_move_or_the_fault(capsys):
    def run(*arguments):
        return status_of([*arguments, "--json"]), json.loads(capsys.readouterr().out)

    assert run("promote", "d", "2") == (0, {"version": "2", "replaced": None})
    assert run("promote", "d") == (0, {"version": "4", "replaced": "2"})
    assert run("rollback", "d") == (0, {"version": "2", "replaced": "4"})
    for arguments, cause in [
        (["promote", "d", "7"], "has no version 7. Choose from: 1, 2, 3, 4."),
        (["promote", "run"], "holds no versions"),
        (["rollback", "nowhere"], "does not exist"),
    ]:
        status, reply = run(*arguments)
        assert status == 2 and cause in reply["error"]


def test_the_live_version_leads_to_the_checkpoint_that_it_came_from():
    shardrec.promote("d")
    assert checkpoint_behind("d").path.parent == Path("run/checkpoints").absolute()
    shutil.rmtree("run")
    with pytest.raises(DataError, match=r"is gone or replaced. Give a model_dir"):
        checkpoint_behind("d")
