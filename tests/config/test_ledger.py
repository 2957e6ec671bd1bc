import logging

import pytest

from shardrec.config import parse_config
from shardrec.config.ledger import Ledger, features_of
from shardrec.errors import ConfigError


def ledger_of(text):
    return Ledger(parse_config(text))


def kinds(ledger):
    return {finding.path: finding.kind for finding in ledger.findings()}


def test_view_returns_plain_values_and_records_them():
    ledger = ledger_of("""model_config {
        feature_groups { feature_names: ["a", "b"] wide_deep: WIDE }
        backbone {
          blocks { keras_layer { st_params { fields { key: "n" value { number_value: 2 } } } } }
          blocks { lambda { expression: "x" } } } }""")
    model = ledger.root.model_config
    assert model.feature_groups[0].feature_names == ["a", "b"]
    assert model.feature_groups[0].wide_deep == "WIDE"
    assert model.backbone.blocks[0].keras_layer.st_params == {"n": 2}
    assert getattr(model.backbone.blocks[1], "lambda").expression == "x"
    assert (model.get("num_class"), model.num_class) == (None, 1)
    assert model.backbone.blocks[1].path == "model_config.backbone.blocks[1]"
    assert ledger.findings() == []


def test_has_which_and_raw_do_not_read_a_value():
    ledger = ledger_of('model_dir: "a" train_input_path: "b"')
    assert ledger.root.has("model_dir")
    assert ledger.root.raw.model_dir == "a"
    assert ledger.root.which("train_path") == "train_input_path"
    assert kinds(ledger) == {"model_dir": "unsupported", "train_input_path": "unsupported"}


def test_empty_message_counts_as_read_only_once_selected():
    ledger = ledger_of("eval_config { metrics_set { auc {} } metrics_set { recall {} } }")
    assert ledger.root.eval_config.metrics_set[0].which("metric") == "auc"
    assert kinds(ledger) == {"eval_config.metrics_set[1].recall": "unsupported"}


def test_unread_message_is_one_finding():
    ledger = ledger_of("""datahub_train_input { project: "s" topic: "t" }
        model_config { deepfm { dnn { hidden_units: 1 } wide_output_dim: 2 } }""")
    assert ledger.root.which("train_path") == "datahub_train_input"
    assert ledger.root.model_config.which("model") == "deepfm"
    assert kinds(ledger) == {
        "datahub_train_input": "unsupported",
        "model_config.deepfm": "unsupported",
    }
    assert "set train_input_path" in ledger.findings()[0].text


def test_unread_section_of_harmless_fields_is_not_refused():
    ledger = ledger_of("eval_config {} export_config { batch_size: 1 exports_to_keep: 2 }")
    assert kinds(ledger) == {
        "eval_config": "no effect",
        "export_config.batch_size": "no effect",
        "export_config.exports_to_keep": "no effect",
    }


@pytest.mark.parametrize(("value", "kind"), [("false", "no effect"), ("true", "unsupported")])
def test_unread_scalar_at_its_default_has_no_effect(value, kind):
    ledger = ledger_of(f"""data_config {{ with_header: {value} auto_expand_input_fields: true }}
        train_config {{ optimizer_config {{ use_moving_average: {value} }} }}""")
    assert ledger.root.data_config.batch_size == 32
    assert list(kinds(ledger).values()) == [kind, kind]


def test_equal_findings_on_many_elements_are_folded():
    ledger = ledger_of("feature_configs {}" + "feature_configs { max_partitions: 4 }" * 3)
    features_of(ledger.root)
    (finding,) = ledger.findings()
    assert (finding.path, finding.count) == ("feature_configs[1].max_partitions", 3)
    assert "and 2 more" in str(finding)


def test_dismissal_is_one_finding_and_only_if_set():
    ledger = ledger_of("feature_configs { embedding_dim: 1 num_buckets: 2 } model_dir: 'a'")
    features_of(ledger.root)[0].dismiss("It is in no group.")
    ledger.root.dismiss("Nothing is saved.", "model_dir")
    ledger.root.dismiss("Nothing is evaluated.", "eval_input_path")
    assert [(str(one), one.kind) for one in ledger.findings()] == [
        ("model_dir: Nothing is saved.", "no effect"),
        ("feature_configs[0]: It is in no group.", "no effect"),
    ]


def test_old_feature_list_hides_the_new_one():
    new = "feature_config { features { input_names: 'new' } }"
    assert features_of(ledger_of(new).root)[0].input_names == ["new"]
    ledger = ledger_of(new + "feature_configs { input_names: 'old' }")
    assert [feature.input_names for feature in features_of(ledger.root)] == [["old"]]
    assert kinds(ledger) == {"feature_config.features": "no effect"}


def test_error_starts_with_the_path_and_the_name():
    group = ledger_of("model_config { feature_groups { group_name: 'deep' } }").root
    group = group.model_config.feature_groups[0]
    expected = 'model_config.feature_groups[0].wide_deep ("deep")\n  Wrong.\n  Mend it.'
    assert str(group.error("Wrong.\nMend it.", "wide_deep")) == expected
    assert group.require("group_name") == "deep"
    with pytest.raises(ConfigError, match="feature_names must be set"):
        group.require("feature_names")


def test_enforce_logs_the_harmless_and_refuses_the_rest_at_once(caplog):
    ledger = ledger_of("""model_dir: "a" fg_json_path: "b"
        train_config { sync_replicas: true incr_save_config { datahub {} } }""")
    for _ in range(2):
        ledger.root.remark("It is made absolute.", "model_dir")
    with caplog.at_level(logging.INFO, "shardrec"), pytest.raises(ConfigError) as raised:
        ledger.enforce()
    assert caplog.messages == [
        "No effect here: train_config.sync_replicas",
        "Differs from EasyRec: model_dir: It is made absolute.",
    ]
    assert str(raised.value).splitlines()[::2] == [
        "train_config.incr_save_config.datahub",
        "fg_json_path",
    ]
