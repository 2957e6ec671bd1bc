import json
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference
from support import status_of

import shardrec
from shardrec.config import parse_config
from shardrec.errors import InputError
from shardrec.heads.metrics import tally
from shardrec.heads.metrics.exact import GroupedAuc
from shardrec.heads.metrics.scoreboard import Measure
from shardrec.sources import blocks
from shardrec.workbench.comparison import differences
from shardrec.workbench.comparison.measures import measures_of
from shardrec.workbench.comparison.requirements import Requirement
from shardrec.workbench.comparison.scored_rows import Slice, TaskRows

CONFIG = """
train_config { num_steps: 60 optimizer_config {
  adam_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.03 } } } } }
export_config { exporter_type: "none" }
data_config {
  with_header: true batch_size: 128 label_fields: ["click", "buy"]
  input_fields { input_name: "click" input_type: INT32 }
  input_fields { input_name: "buy" input_type: INT32 }
  input_fields { input_name: "item" input_type: ITEM_TYPE }
  input_fields { input_name: "OTHER" input_type: INT32 }
}
feature_config {
  features { input_names: "item" hash_bucket_size: 1000 embedding_dim: 4 }
  features { input_names: "OTHER" num_buckets: 100 embedding_dim: 4 }
}
"""
GROUP = 'feature_groups { group_name: "all" feature_names: ["item", "OTHER"] }'
DNN = "{ hidden_units: 8 use_bn: false }"
SINGLE = f"""eval_config {{ metrics_set {{ auc {{}} }} }}
model_config {{ model_class: "MultiTower" {GROUP}
  multi_tower {{ towers {{ input: "all" dnn {DNN} }} final_dnn {DNN} }} }}"""
ESMM = f"""model_config {{ model_class: "ESMM" {GROUP} esmm {{
  groups {{ input: "all" dnn {DNN} }}
  ctr_tower {{ tower_name: "ctr" label_name: "click" dnn {DNN} metrics_set {{ auc {{}} }} }}
  cvr_tower {{ tower_name: "cvr" label_name: "buy" dnn {DNN} metrics_set {{ auc {{}} }} }} }} }}"""


def rows(count, seed):
    """Both the item and the slot tell of a click, and the user does not."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(6, size=(count, 3)), columns=["item", "slot", "user"])
    frame["click"] = (random.random(count) < 0.02 + 0.04 * frame.item + 0.06 * frame.slot) * 1
    frame["buy"] = frame.click * (random.random(count) < 0.2 + 0.1 * frame.item)
    return frame.assign(land=random.choice(["de", "fr"], count))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, train = tmp_path_factory.mktemp("compare"), rows(8000, 0)
    rows(3000, 1).to_csv(folder / "eval.csv", index=False)
    thinned = train[(train.click == 1) | (np.arange(len(train)) % 4 == 0)]
    for name, model, other, kind, data in [
        ("good", SINGLE, "slot", "INT32", train),
        ("poor", SINGLE, "user", "STRING", train),
        ("thin", SINGLE, "slot", "INT32", thinned),
        ("esmm", ESMM, "slot", "INT32", thinned),
    ]:
        config = parse_config((CONFIG + model).replace("OTHER", other).replace("ITEM_TYPE", kind))
        config.model_dir = str(folder / name)
        if data is thinned:
            task = config.model_config.esmm.ctr_tower if model is ESMM else config.model_config
            task.negative_downsampling_rate = 0.25
        shardrec.train(config, train_data=data, threads=1, progress=False)
    return folder


@pytest.fixture(autouse=True)
def there(folder, monkeypatch):
    monkeypatch.chdir(folder)


def scores(model, frame, output="probs"):
    return shardrec.load(model, threads=1).predict(frame)[output].to_numpy()


def run(capsys, *arguments):
    return status_of(["compare", *arguments, "--threads=1"]), capsys.readouterr().out


def test_models_with_other_features_are_compared_by_slice_over_many_windows(monkeypatch):
    monkeypatch.setattr(blocks, "ORDERED_BYTES", 1)
    frame = pd.concat([rows(1500, 2), rows(1500, 3)])
    frame[:1500].to_csv("part1.csv", index=False)
    frame[1500:].to_csv("part2.csv", index=False)
    result = shardrec.compare("good", "poor", "part?.csv", slice_by=["land", "user"], threads=1)
    assert [(it.column, it.value) for it in result.slices[:4]] == [
        (None, None),
        ("land", "de"),
        ("land", "fr"),
        ("user", "0"),
    ]
    for part in result.slices:
        own = frame[frame[part.column].astype(str) == part.value] if part.column else frame
        assert part.rows == len(own)
        for side, model in ("new", "good"), ("old", "poor"):
            # Like rows should tie, but a batch's last few can differ in their last bit.
            probs = np.round(scores(model, own), 6)
            for name, expected in {
                "auc_exact": reference.roc_auc_score(own.click, probs),
                "log_loss": reference.log_loss(own.click, probs),
                "predicted_rate": probs.mean(),
                "observed_rate": own.click.mean(),
                "calibration": probs.mean() / own.click.mean(),
            }.items():
                assert getattr(part.metrics[name], side) == pytest.approx(expected, abs=1e-4)
    auc = result.slices[0].metrics["auc"]
    assert 0 < auc.low < auc.difference == result.metrics["auc"] < auc.high
    assert auc.new == pytest.approx(shardrec.evaluate("good", "part?.csv")["auc"], abs=1e-6)


@pytest.mark.parametrize(
    ("models", "requirements", "status"),
    [
        ("good poor", ["auc>=-0.002", " LOG_LOSS.high < 0", "auc[land].low>0"], 0),
        ("good good", ["auc>=0", "auc.low>=0", "auc[land=de].new>0.6"], 0),
        ("poor good", ["auc>=-0.002"], 1),
        ("good poor", ["auc>=0", "log_loss>=0"], 1),
        ("good poor", ["auc[land=it]>=-1"], 1),
        ("good poor", ["auc[click=0]>=-1"], 1),
        ("good poor", ["acu>=0"], 2),
    ],
)
def test_the_exit_status_says_whether_all_requirements_hold(capsys, models, requirements, status):
    flags = ["--eval-input-path", "eval.csv", *(f"--require={text}" for text in requirements)]
    found, text = run(capsys, *models.split(), *flags, "--json")
    assert (found, json.loads(text).get("ok")) == (status, {0: True, 1: False}.get(status))


def test_each_model_joins_its_own_side_tables():
    pd.DataFrame({"item": range(6), "slot": [0, 0, 0, 5, 5, 5]}).to_csv("items.csv", index=False)
    config = shardrec.load("good").config
    config.model_dir = "joined"
    config.data_config.side_tables.add(input_path="items.csv", key="item", fields=["slot"])
    frame = pd.read_csv("eval.csv")
    shardrec.train(config, train_data=frame, threads=1, progress=False)
    whole, *slots = shardrec.compare("joined", "good", "eval.csv", slice_by="slot").slices
    assert [slot.value for slot in slots] == ["0", "5"]
    found = whole.metrics["auc_exact"]
    for value, model, own in (found.new, "joined", frame[["item"]]), (found.old, "good", frame):
        assert value == pytest.approx(
            reference.roc_auc_score(frame.click, scores(model, own)), 1e-4
        )


def test_an_undefined_metric_fails_the_gate(capsys):
    rows(200, 4).assign(click=0).to_csv("zeros.csv", index=False)
    status, text = run(capsys, "good", "poor", "--eval_input_path=zeros.csv", "--require=auc>=-1")
    assert status == 1 and "FAILED  auc>=-1: auc gives undefined" in text


@pytest.mark.parametrize("text", ["auc", "auc=1", "auc>=nan", "auc>=1+1", ">0", "auc>=0 or 1"])
def test_a_requirement_is_one_comparison_with_one_number(text):
    with pytest.raises(InputError, match="write a metric"):
        Requirement(text)


def test_tasks_are_reported_apart_and_matched_by_name_or_label():
    frame = pd.read_csv("eval.csv")
    result = shardrec.compare("esmm", "esmm", frame, require="auc>=0", slice_by="land", threads=1)
    subjects = [verdict.subject for verdict in result.requirements]
    assert subjects == ["auc_ctr", "auc_ctcvr", "auc_cvr_masked"] and result.ok
    assert result.slices[-1].rows == frame.click[frame.land == "fr"].sum()
    expected = shardrec.evaluate("esmm", frame)
    for part in result.slices[::3]:
        assert part.metrics["auc"].new == pytest.approx(expected[part.name_of("auc")], abs=1e-6)
    [only] = shardrec.compare("esmm", "good", frame, threads=1).slices
    assert (only.task, only.metrics["auc"].new) == ("ctr", pytest.approx(expected["auc_ctr"]))


@pytest.mark.parametrize(("model", "output"), [("thin", "probs"), ("esmm", "probs_ctr")])
def test_a_declared_rate_of_downsampling_restores_the_true_rate(model, output):
    frame = rows(3000, 5)
    probs = scores(model, frame, output)
    assert probs.mean() == pytest.approx(frame.click.mean(), rel=0.15)
    config = shardrec.load(model).config
    for task in config.model_config, config.model_config.esmm.ctr_tower:
        if task.HasField("negative_downsampling_rate"):
            task.ClearField("negative_downsampling_rate")
    raw = shardrec.load(model, config=config).predict(frame)[output].to_numpy()
    np.testing.assert_allclose(probs, raw / (raw + (1 - raw) / 0.25), rtol=1e-4)
    if model == "esmm":
        product = probs * scores(model, frame, "probs_cvr")
        np.testing.assert_allclose(scores(model, frame, "probs_ctcvr"), product, rtol=1e-5)
    else:
        loss = shardrec.evaluate(model, frame[:2944])["loss"]
        assert loss == pytest.approx(reference.log_loss(frame.click[:2944], probs[:2944]), 1e-4)


def test_onnx_gives_the_corrected_probability():
    runtime = pytest.importorskip("onnxruntime")
    shardrec.export("thin", "graph", format="onnx", threads=1)
    frame = rows(20, 6)
    inputs = shardrec.load("graph").onnx_inputs(frame)
    [probs] = runtime.InferenceSession("graph/model.onnx").run(["probs"], inputs)
    np.testing.assert_allclose(probs, scores("thin", frame), atol=1e-5)


def simulated(random, count, per_unit, measures):
    """Two noisy views of one truth. A unit's rows share much of the second's noise."""
    units = np.arange(count) // per_unit
    truth = random.normal(-1, 1.2, count)
    noise = 0.4 * random.normal(size=count), random.normal(size=count)[units]
    names = random.integers(-(2**63), 2**63, count)[units]
    columns = {
        f"{model}/probability": (1 / (1 + np.exp(-truth - noise[model]))).astype(np.float32)
        for model in (0, 1)
    }
    labels = random.random(count) < 1 / (1 + np.exp(-truth))
    task = TaskRows("", measures)
    task.add([columns | {"label": labels.astype(np.float32), "unit": names, "key/user": names}])
    return task


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr(tally, "ROWS_IN_MEMORY", 10_000)
    monkeypatch.setattr(differences, "SAMPLED_ROWS", 4000)
    peaks, random = [], np.random.default_rng(0)
    for windows in 4, 40:
        task = TaskRows("", measures_of([], ["probability"]))
        for _ in range(windows):
            task.add([*simulated(random, 10_000, 1, []).of(Slice())])
        tracemalloc.start()
        count, found = differences.differences(task, Slice(), False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert count == windows * 10_000 and found["calibration"].low is not None
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    ("names", "per_unit", "sampled"),
    [(["auc_exact", "log_loss"], 1, 1000), (["log_loss", "gauc"], 10, 1000), (["auc"], 1, 400)],
    ids=["rows", "users", "a sample"],
)
def test_the_interval_covers_the_true_difference_19_times_in_20(
    monkeypatch, names, per_unit, sampled
):
    gauc = Measure("gauc", lambda: GroupedAuc("mean"), "probability", "user")
    measures = [one for one in measures_of([gauc], ["probability"]) if one.name in names]
    monkeypatch.setattr(differences, "SAMPLED_ROWS", sampled)
    monkeypatch.setattr(differences, "SAMPLED_OF_A_CLASS", 1)
    random, trials = np.random.default_rng(0), 150
    truth = differences.differences(simulated(random, 400_000, per_unit, measures), Slice(), True)
    runs = [
        differences.differences(simulated(random, 1000, per_unit, measures), Slice(), True)[1]
        for _ in range(trials)
    ]
    for name in names:
        found, true = [run[name] for run in runs], truth[1][name].difference
        covered = np.mean([one.low <= true <= one.high for one in found])
        assert abs(covered - 0.95) < 2.5 * math.sqrt(0.95 * 0.05 / trials)
        width, spread = (
            np.mean([it.high - it.low for it in found]),
            np.std([it.difference for it in found]),
        )
        assert width == pytest.approx(2 * 1.96 * spread, rel=0.2)
