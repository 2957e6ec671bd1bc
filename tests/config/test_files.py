import os

import pytest
from support import DATA, SHARED, needs_shared

from shardrec.config import (
    find_fg_json,
    from_parts,
    load_config,
    parse_config,
    read_edits,
    save,
    to_parts,
)
from shardrec.config.syntax import MAX_CONFIG_BYTES
from shardrec.errors import ConfigError

BASE = DATA / "golden" / "base.config"


@needs_shared
@pytest.mark.parametrize("name", ["saved.config", "saved.json"])
def test_every_sample_config_survives_a_save_and_reload(tmp_path, name):
    files = sorted((SHARED / "easyrec" / "configs").rglob("*.config"))
    assert len(files) == 224
    for file in files:
        config = load_config(file)
        assert load_config(save(config, tmp_path / name)) == config, file


@pytest.mark.parametrize("name", ["new/run", "new/a.pbtxt", "a.JSON"])
def test_save_creates_folders_and_keeps_text_readable(tmp_path, name):
    config = load_config(BASE, {"model_dir": "模型", "data_config.separator": "\x01"})
    file = save(config, tmp_path / name)
    assert file.name == ("pipeline.config" if name == "new/run" else name.split("/")[-1])
    assert "模型" in file.read_text(encoding="utf-8")
    assert load_config(str(tmp_path / name)) == config


def test_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    file = save(parse_config('model_dir: "old"'), tmp_path)

    def disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        save(parse_config('model_dir: "new"'), tmp_path)
    assert list(tmp_path.iterdir()) == [file]
    assert load_config(file).model_dir == "old"


def test_scalar_set_twice_keeps_the_last_value():
    assert parse_config('model_dir: "a" model_dir: "b"').model_dir == "b"


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_byte_order_mark_and_other_line_ends_change_nothing(tmp_path, newline):
    file = tmp_path / "a.config"
    file.write_bytes(BASE.read_text().replace("\n", newline).encode("utf-8-sig"))
    assert load_config(file) == load_config(BASE)


def test_folder_must_hold_exactly_one_config(tmp_path):
    with pytest.raises(ConfigError, match=r"no \.config file"):
        load_config(tmp_path)
    save(load_config(BASE), tmp_path / "deep" / "a.config")
    assert load_config(tmp_path) == load_config(BASE)
    (tmp_path / "b.config").touch()
    with pytest.raises(ConfigError, match=r"(?s)b\.config.*a\.config"):
        load_config(tmp_path)


def test_fg_json_may_be_absent(tmp_path):
    assert find_fg_json(tmp_path) is None
    (tmp_path / "fg.json").touch()
    assert find_fg_json(tmp_path) == tmp_path / "fg.json"


STRUCT = "model_config { backbone { blocks { keras_layer { st_params { "
FAULTS = {
    "field": ("train_config {\n num_step: 5\n}", "line 2", "Did you mean num_steps"),
    "enum": ("data_config {\n\n input_type: csvinput\n}", "line 3", "Did you mean CSVInput"),
    "quoted enum": ('data_config {\n input_type: "CSVInput" }', "line 2", "without quotes"),
    "number": ("train_config {\n num_steps: many\n}", "line 2", "integer: many"),
    "open brace": ("train_config {\n num_steps: 5\n", "line 2", "not closed"),
    "json field": (
        '{"data_config": {"batch_size": 1},\n"train_config": {\n"batch_size": 2}}',
        "line 3",
        'TrainConfig has no field "batch_size"',
    ),
    "json enum": (
        '{"feature_configs": [\n{"feature_type": "IdFeature"},\n{"feature_type":\n"TagFeatur"}]}',
        "line 3",
        "Did you mean TagFeature",
    ),
    "json range": ('{"train_config": {\n"num_steps": -1}}', "line 2", "out of range"),
    "json type": ('{\n"train_config": 5}', "line 2", "takes an object"),
    "json syntax": ('{\n"model_dir": "a",\n,}', "line 3", "not valid JSON"),
    "json key twice": ('{"model_dir": "a", "model_dir": "b"}', "model_dir", "twice"),
    "nesting": (STRUCT + 'fields { key: "k" value { struct_value { ' * 999, "line 1", "64 levels"),
    "json nesting": ('{"a":' * 100_000, "nested", "64 levels"),
    "size": (" " * (MAX_CONFIG_BYTES + 1), "16 MiB", "limit"),
    "encoding": ('\nmodel_dir: "\udce9"', "line 2", "UTF-8"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_reported_with_file_line_and_cause(tmp_path, fault):
    text, where, cause = FAULTS[fault]
    file = tmp_path / "a.config"
    file.write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(ConfigError) as raised:
        load_config(file)
    message = str(raised.value)
    assert message.startswith(f"{file}: ")
    assert where in message
    assert cause in message
    assert len(message) < 1000


@pytest.mark.parametrize("text", ["", "[]", "// note\n{}"])
def test_json_file_must_hold_a_json_object(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ConfigError, match="JSON"):
        load_config(tmp_path / "a.json")


@pytest.mark.parametrize("text", ['{\n"\\ud800": 1}', "data_config {\ninput_type: C\udcff }"])
def test_half_a_character_is_refused_by_line(text):
    with pytest.raises(ConfigError, match=r"(?s)line 2: .*not valid Unicode"):
        parse_config(text)


def test_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.config: No such file"):
        load_config(tmp_path / "absent.config")


def test_edits_are_read_inline_or_from_a_trials_file(tmp_path):
    (tmp_path / "trial.json").write_text('{"param": {"model_dir": "a"}, "trial": 3}')
    assert read_edits(tmp_path / "trial.json") == {"model_dir": "a"}
    assert read_edits(' {"model_dir": "a"}') == {"model_dir": "a"}
    with pytest.raises(ConfigError, match="one JSON object"):
        read_edits("[1]")


def test_config_is_rebuilt_from_its_parts():
    config = load_config(BASE)
    config.feature_configs.add(input_names=["a"])
    parts = to_parts(config)
    assert from_parts(parts) == config
    parts["train_config"].num_steps = 1
    assert config.train_config.num_steps == 200


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"model": 1}, "Did you mean model_dir"),
        ({"train_config": 1}, "does not fit"),
        ({"train_input_path": "a", "parquet_train_input": "b"}, "Keep one"),
    ],
)
def test_wrong_part_is_refused(parts, cause):
    with pytest.raises(ConfigError, match=cause):
        from_parts(parts)
