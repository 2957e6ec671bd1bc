import json

import pytest
from google.protobuf.json_format import ParseDict
from support import DATA, status_of

from shardrec.config import expand, load_config, parse_config
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import ConfigError

FOLDER = DATA / "formats"
RECORDED = [json.loads(line) for line in (FOLDER / "from_fg.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("recorded", RECORDED, ids=lambda recorded: recorded["case"])
def test_the_command_makes_easyrecs_config(recorded, capsysbinary):
    name, model_type = recorded["case"].split(" ")
    flags = ["--label=click,buy", f"--model_type={model_type}", "--selected_cols=0,1,2"]
    command = ["config", "from-fg", FOLDER / f"{name}.fg.json"]
    assert status_of([*command, *flags, r"--separator=\002"]) == 0
    expected = ParseDict(recorded["config"], EasyRecConfig())
    if name == "every_type":  # EasyRec sets this whenever there are edits, even over one of them.
        expected.ClearField("model_config")
    assert parse_config(capsysbinary.readouterr().out.decode()) == expected


def configured(folder, features, more=""):
    (folder / "fg.json").write_text("\ufeff" + json.dumps({"features": features}))
    text = f'fg_json_path: "{folder}/fg.json" data_config {{ label_fields: "y" }} {more}'
    (folder / "a.config").write_text(text)
    return folder / "a.config"


def test_the_file_is_applied_once_and_before_edits(tmp_path):
    user = {"feature_name": "user", "feature_type": "id_feature", "vocab_list": ["a"]}
    stub = {"feature_name": "part", "feature_type": "id_feature", "stub_type": True}
    path = configured(tmp_path, [stub, user], 'feature_config { features { input_names: "y" } }')
    config = expand(load_config(path, {"feature_config.features[1].embedding_dim": 3}))
    assert config.fg_json_path == f"!{tmp_path}/fg.json"
    assert [field.input_name for field in config.data_config.input_fields] == ["y", "user"]
    found = [(*f.input_names, f.embedding_dim) for f in config.feature_config.features]
    assert found == [("y", 0), ("user", 3)]


def test_a_missing_file_is_an_error_once_it_is_needed(tmp_path):
    config = load_config(configured(tmp_path, []), {"fg_json_path": "absent.json"})
    with pytest.raises(ConfigError, match=r"absent\.json: No such file"):
        expand(config)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"feature_type": "id_feature"}, "Set one of hash_bucket_size"),
        ({"feature_type": "idfeature"}, "Did you mean id_feature"),
        ({}, "feature_type must be set"),
        ({"feature_type": "id_feature", "num_buckets": "many"}, "num_buckets"),
        ({"feature_type": "raw_feature", "value_dimension": []}, "wrong type"),
    ],
)
def test_a_fault_names_the_file_and_the_feature(tmp_path, entry, message):
    with pytest.raises(ConfigError, match=rf"(?s)fg\.json: features\[0\]\n.*{message}"):
        load_config(configured(tmp_path, [{"feature_name": "a", **entry}]))
