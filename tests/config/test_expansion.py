import json

import pytest
from support import golden

from shardrec.config import expand, load_config, parse_config, to_json
from shardrec.config.expansion import expand_names
from shardrec.errors import ConfigError

# EasyRec leaves a range alone if the name before it has a digit.
WITH_DIGITS = {"dim2_[6-9]": ["dim2_6", "dim2_7", "dim2_8", "dim2_9"]}


@pytest.mark.parametrize("case", golden("expansions"), ids=lambda case: case.get("pattern"))
def test_expansion_gives_easyrecs_result(case):
    expected = case.get("upstream_bug", case)["expected"]
    if case["kind"] == "name":
        assert expand_names([case["pattern"]]) == WITH_DIGITS.get(case["pattern"], expected)
    else:
        config = expand(parse_config(case["config"]))
        assert json.loads(to_json(config)) == expected
        assert json.loads(to_json(expand(config))) == expected


def test_edits_come_before_expansion(tmp_path):
    file = tmp_path / "a.config"
    file.write_text('feature_configs { input_names: "a" shared_names: "b" }')
    edits = {"feature_configs[0].embedding_dim": 4}
    assert [one.embedding_dim for one in load_config(file, edits).feature_configs] == [4, 4]
    assert load_config(file, expand=False).feature_configs[0].shared_names == ["b"]


def test_empty_config_stays_empty():
    assert expand(parse_config("")).ListFields() == []


@pytest.mark.parametrize("names", [["f[1-999999999999]"], ["f[1-60000]", "g[1-60000]"]])
def test_too_many_names_are_refused(names):
    with pytest.raises(ConfigError, match="100,000 names"):
        expand_names(names)


def test_many_copies_of_a_large_feature_are_refused_and_nothing_changes():
    config = parse_config("data_config { auto_expand_input_fields: true }")
    config.feature_configs.add(shared_names=["f[1-9000]"], vocab_list=["word"] * 9000)
    with pytest.raises(ConfigError, match="256 MiB"):
        expand(config)
    assert [one.shared_names for one in config.feature_configs] == [["f[1-9000]"]]
