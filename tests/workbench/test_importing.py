import json
import subprocess
import sys

import numpy as np
import pytest
from support import DATA, SHARED

from shardrec.artifacts.model_dir import find_checkpoint, load_model
from shardrec.workbench.importing.variables import read_variables

CASES = {
    file.parent.name: file.parent
    for root in (DATA / "models", SHARED / "easyrec" / "models")
    for file in root.glob("*/expected.json")
}
OPTIMIZERS = ("adam", "lazy_adam", "adamw", "adagrad", "momentum", "momentumw", "rms_prop", "ftrl")
USERS = "input_layer/user_embedding/embedding_weights"
IMPORT = ("import-checkpoint", "pipeline.config")


def trained_by(kind):
    rate = "learning_rate { constant_learning_rate { learning_rate: 0.05 } }"
    return f"--train_config.optimizer_config[0]={kind}_optimizer {{ {rate} }}"


def weights_in(model_dir):
    model = load_model(find_checkpoint(model_dir))
    weights = {name: value.detach().numpy() for name, value in model.variables.items()}
    for name, table in model.tables.tables.items():
        weights[name] = model.tables.rows(name, np.arange(table.buckets))
    return weights


@pytest.mark.parametrize("name", sorted(CASES))
def test_an_imported_model_predicts_what_easyrec_did(name, shardrec, tmp_path, monkeypatch):
    monkeypatch.chdir(CASES[name])
    expected = json.loads((CASES[name] / "expected.json").read_text())
    outputs = expected["outputs"]
    rows = [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
    (tmp_path / "theirs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    imported = shardrec(*IMPORT, "variables.npz", "--model_dir", tmp_path / "model")
    assert imported.status == 0, imported.err
    result = shardrec(
        *("predict", tmp_path / "model", "--input_path", "rows.csv", "--json"),
        *("--expect", tmp_path / "theirs.jsonl", "--batch_size", expected["batch_size"]),
    )
    assert result.status == 0, result.out
    assert sorted(result.json["expect"]["largest_difference"]) == sorted(outputs)


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_training_goes_on_as_it_did_in_easyrec(kind, shardrec, project):
    flags = trained_by(kind), "--model_dir", "model", "--json"
    imported = shardrec(*IMPORT, f"{kind}/model.ckpt-4", *flags).json
    assert imported["steps"] == 4
    assert imported["with_optimizer_state"] == imported["variables"]
    trained = shardrec("train", "pipeline.config", "--continue_train", *flags).json
    assert (trained["steps"], trained["samples"]) == (6, 32)
    weights = weights_in("model")
    with np.load(f"{kind}/step_6.npz") as expected:
        assert USERS in expected
        for name in expected:
            np.testing.assert_allclose(weights[name], expected[name], atol=2e-4, err_msg=name)


def test_a_saved_model_gives_its_step_and_adam_starts_afresh(shardrec, project):
    imported = shardrec(*IMPORT, "saved_model", "--model_dir", "model", "--json")
    assert (imported.json["steps"], imported.json["with_optimizer_state"]) == (4, 0)
    assert "afresh" in imported.err
    before = weights_in("model")["output/bias"]
    flags = "--model_dir", "model", "--continue_train", "--train_config.num_steps=5"
    assert shardrec("train", "pipeline.config", *flags).status == 0
    # Adam's first step moves each weight by the learning rate.
    assert abs(weights_in("model")["output/bias"] - before) == pytest.approx([0.05] * 3, rel=1e-3)


def test_the_state_of_another_optimizer_is_left_out(shardrec, project):
    result = shardrec(*IMPORT, "ftrl", "--model_dir", "model", "--json")
    assert (result.status, result.json["with_optimizer_state"]) == (0, 0)


def test_one_error_names_every_variable_that_does_not_fit(shardrec, project):
    variables = dict(read_variables("adam"))
    variables["extra/kernel"] = variables.pop("output/kernel")
    variables[USERS] = variables[USERS][:7]
    np.savez("edited.npz", **variables)
    result = shardrec(*IMPORT, "edited.npz", "--model_dir", "model")
    assert result.status == 2
    assert [line.strip() for line in result.err.splitlines()[-7:-1]] == [
        "Missing from the source:",
        "output/kernel [5, 3]",
        "Left over in the source:",
        "extra/kernel",
        "Of another shape:",
        f"{USERS} is [7, 4], and the config makes it [29, 4]",
    ]
    assert not (project / "model").exists()


def test_a_run_is_replaced_only_when_asked(shardrec, project):
    assert shardrec("train", "pipeline.config").status == 0
    command = (*IMPORT, "adam", "--model_dir", "model_dir")
    refused = shardrec(*command)
    assert refused.status == 2 and "--overwrite" in refused.err
    assert find_checkpoint("model_dir").step == 6
    assert shardrec(*command, "--overwrite").status == 0
    assert find_checkpoint("model_dir").step == 4


def test_the_config_may_come_by_easyrecs_flag(shardrec, project):
    flags = "--pipeline_config_path", "pipeline.config", "--model_dir", "model"
    assert shardrec("import-checkpoint", *flags, "adam").status == 0
    assert "Give SOURCE" in shardrec("import-checkpoint", *flags).err


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_large_table_is_held_once(project):
    table = np.ones((6_000_000, 4), np.float32)
    np.savez("large.npz", **dict(read_variables("saved_model")) | {USERS: table})
    script = f"""
import shardrec
from shardrec.workbench.importing.checkpoint import import_checkpoint
for source, rows in ("adam", 29), ("large.npz", {len(table)}):
    edits = {{"feature_config.features[0].hash_bucket_size": rows}}
    import_checkpoint(shardrec.load_config("pipeline.config", edits), source, str(rows))
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    small, large = (1024 * int(kilobytes) for kilobytes in run.stdout.split())
    assert 1 < (large - small) / table.nbytes < 2  # The rows' ids take 0.5.
