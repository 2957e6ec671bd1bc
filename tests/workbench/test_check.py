import socket
import tempfile

import pytest

ABSENT_DATA = ("--train_input_path", "absent/train", "--eval_input_path", "absent.csv")


def kinds(report):
    return {finding["path"]: finding["kind"] for finding in report["findings"]}


def replace_lines(file, lines):
    text = dict(enumerate(file.read_text().splitlines(), 1)) | lines
    file.write_text("\n".join(text.values()) + "\n")


def append(project, text):
    with (project / "pipeline.config").open("a") as file:
        file.write(text)


def test_a_sound_config_passes_and_nothing_is_written(shardrec, project):
    before = sorted(project.rglob("*"))
    result = shardrec("check", "pipeline.config", "--json")
    assert result.status == 0
    assert result.json["rows"] == {"train": 32, "eval": 32}
    assert (result.json["faults"], result.json["warnings"]) == ([], [])
    assert sorted(project.rglob("*")) == before


def test_every_finding_is_reported(shardrec, project):
    result = shardrec(
        *("check", "pipeline.config", "--json", "--train_config.sync_replicas=false"),
        "--train_config.optimizer_config[0].use_moving_average=true",
        "--train_config.incr_save_config.datahub.topic=weights",
        "--model_config.ev_params.use_cache=true",
    )
    assert result.status == 1
    assert kinds(result.json).items() >= {
        ("train_config.sync_replicas", "no effect"),
        ("train_config.optimizer_config[0].use_moving_average", "approximated"),
        ("train_config.incr_save_config.datahub", "unsupported"),
        ("model_config.ev_params.use_cache", "no effect"),
    }


def test_a_model_that_does_not_build_is_a_fault_beside_what_is_unsupported(shardrec, project):
    edits = "--model_config.model_class=DCM", "--train_config.incr_save_config.datahub.akId=a"
    result = shardrec("check", "pipeline.config", "--json", *edits)
    assert result.status == 1
    assert kinds(result.json) == {"train_config.incr_save_config.datahub": "unsupported"}
    assert "Did you mean DCN?" in result.json["faults"][0]


def test_a_config_that_does_not_parse_exits_2(shardrec, project):
    append(project, "train_confg {}")
    result = shardrec("check", "pipeline.config", "--json")
    assert result.status == 2
    assert "train_confg" in result.json["error"]


def test_faults_in_the_data_name_their_lines(shardrec, project):
    replace_lines(project / "rows.csv", {3: "7,1,1,1", 20: "3,1,1,1"})
    result = shardrec("check", "pipeline.config", "--json")
    assert result.status == 1
    first, second = result.json["faults"]
    assert "line 3:" in first and "It is 7" in first
    assert "line 20:" in second and 'label "grade"' in second


def test_the_list_of_faults_is_bounded(shardrec, project):
    (project / "rows.csv").write_text("9,1,1,1\n" * 500)
    report = shardrec("check", "pipeline.config", "--json").json
    assert len(report["faults"]) == 10
    assert "stopped after 10" in report["warnings"][0]


def test_both_inputs_are_checked(shardrec, project):
    replace_lines(project / "rows.csv", {5: "1,2"})
    result = shardrec("check", "pipeline.config", "--eval_input_path", "absent.csv")
    assert result.status == 1
    assert "line 5" in result.out and "absent.csv" in result.out


def test_constant_columns_and_stray_ids_are_warnings(shardrec, project):
    (project / "rows.csv").write_text("1,a,0,x\n1,b,9,y\n1,c,5,z\n")
    result = shardrec("check", "pipeline.config", "--json")
    assert result.status == 0
    constant, strays = result.json["warnings"]
    assert '"grade" is 1 in every row' in constant
    assert "line 2" in strays and '"level"' in strays and "2 of 3 rows" in strays


def test_a_missing_fine_tune_checkpoint_is_a_fault(shardrec, project):
    result = shardrec("check", "pipeline.config", "--train_config.fine_tune_checkpoint=gone")
    assert result.status == 1
    assert "gone: does not exist" in result.out


def test_a_dry_run_leaves_no_trace_and_needs_no_data(shardrec, project, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it opened a socket"))
    before = sorted(project.rglob("*"))
    result = shardrec("check", "pipeline.config", "--dry-run", "--json", *ABSENT_DATA)
    assert result.status == 0
    run = result.json["dry_run"]
    assert (run["steps"], run["rows"]) == (3, 64)
    assert "accuracy" in run["metrics"] and "probs" in run["outputs"]
    assert sorted(project.rglob("*")) == before
    assert not list(scratch.glob("shardrec*"))


def test_a_dry_run_says_which_files_it_did_without(shardrec, project):
    result = shardrec(
        *("check", "pipeline.config", "--dry_run", "--json"),
        "--feature_config.features[1].vocab_file=levels.txt",
        "--train_config.fine_tune_checkpoint=gone/model.ckpt-1",
    )
    assert result.status == 0
    vocabulary, checkpoint = result.json["warnings"]
    assert "levels.txt is not here" in vocabulary
    assert "gone/model.ckpt-1 is not here" in checkpoint


def test_a_dry_run_finds_what_only_running_shows(shardrec, project):
    edit = "--train_config.freeze_gradient=.*"
    assert shardrec("check", "pipeline.config", edit).status == 0
    result = shardrec("check", "pipeline.config", "--dry_run", edit)
    assert result.status == 1
    assert "nothing to train" in result.out


@pytest.mark.parametrize(
    ("edit", "way_out"),
    [
        ("--train_input_path=odps://shop/tables/clicks", "Export the table"),
        ('--edit_config_json={"datahub_train_input.topic": "clicks"}', "through Kafka"),
    ],
)
def test_a_dry_run_refuses_a_vendors_input(shardrec, project, edit, way_out):
    result = shardrec("check", "pipeline.config", "--dry_run", edit)
    assert result.status == 1
    assert way_out in result.out and "Dry run" not in result.out
