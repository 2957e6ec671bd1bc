"""`shardrec report`, as text and in Chromium."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shop
from sklearn import calibration, metrics
from support import ROOT, require

import shardrec as library
from shardrec.workbench.insight.subject import Scores
from shardrec.workbench.report.charts import Axis
from shardrec.workbench.report.figures import calibration_points, roc_points

MARKUP = "<img src=x onerror=window.ran=1>&amp;"
SCRIPT = "<script>window.ran=1</script>"
SPACE = {
    "data_config.batch_size": [64, 256],
    "model_config.embedding_regularization": {"low": 1e-7, "high": 1e-3, "log": True},
}
# Run in a page that holds each report in a frame of a given width and colour scheme.
PROBE = """
const channel = it => (it /= 255) <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4;
const light = colour => {
  const [r, g, b] = colour.match(/[\\d.]+/g).map(channel);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
};
onload = () => document.body.textContent = JSON.stringify([...Array.from(frames)].map(frame => {
  const page = frame.document, all = query => [...page.querySelectorAll(query)];
  const style = node => frame.getComputedStyle(node);
  const behind = node => style(node).backgroundColor.startsWith("rgba")
    ? behind(node.parentElement) : light(style(node).backgroundColor);
  const contrast = node => {
    const pair = [light(node.ownerSVGElement ? style(node).fill : style(node).color), behind(node)];
    return Math.max(...pair) / Math.min(...pair);
  };
  const sticksOut = node => {
    const own = node.getBoundingClientRect(), box = node.ownerSVGElement.getBoundingClientRect();
    return own.left < box.left - 1 || own.right > box.right + 1 || own.bottom > box.bottom + 1;
  };
  return {
    ran: "ran" in frame,
    foreign: all("script, img, link, iframe, [src], [href]").length,
    overflow: page.documentElement.scrollWidth - frame.innerWidth,
    dark: behind(page.body) < 0.2,
    contrast: Math.min(...all("h1, p, th, td, text, figcaption, .letter").map(contrast)),
    clipped: all(".chart text").filter(sticksOut).map(node => node.textContent),
    smallest: Math.min(...all(".chart text").map(it => 12 * it.ownerSVGElement.getScreenCTM().a)),
    axes: all(".chart").map(svg => [...svg.querySelectorAll(".title")].map(it => it.textContent)),
    sections: all("h2").map(node => node.textContent),
    text: page.body.innerText,
  };
}));
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    shop.lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)


def train(edits=None):
    library.train(library.load_config("shop.config", edits), threads=1)


def text_of(path):
    return html.unescape(re.sub(r"<[^>]*>", " ", Path(path).read_text(encoding="utf-8")))


def leaking(made):
    return np.where((made["click"] == 1) ^ (made["price"] > 0.98), "paid", "left")


def findings(outcome):
    return [(it["kind"], it["name"]) for it in outcome.json["findings"]]


def test_a_clean_run_raises_nothing_and_its_figures_are_right(shardrec):
    train()
    outcome = shardrec("report", "run", "--slice_by", "kind", "--json")
    assert (outcome.status, findings(outcome)) == (0, [])
    page, rows = " ".join(text_of("report.html").split()), pd.read_csv("eval.csv")
    rows["score"] = library.load("run").predict(rows)["probs"].to_numpy()
    assert "Nothing was found wrong." in page
    assert f"AUC {metrics.roc_auc_score(rows.click, rows.score):.4f}" in page
    for kind, own in rows.groupby("kind"):
        assert f" {kind} {len(own)} {metrics.roc_auc_score(own.click, own.score):.4f} " in page


@pytest.mark.parametrize(
    ("train_rows", "eval_rows", "edits", "found", "said"),
    [
        ({"city": leaking}, {"city": leaking}, {}, ("leak", "city"), '"city" may leak the label'),
        (
            *[{"price": lambda made: made["price"] / 2 + made["click"]}] * 2,
            {},
            ("leak", "price"),
            '"price" may leak the label',
        ),
        (
            {},
            {},
            {"feature_config.features[0].hash_bucket_size": 10},
            ("collisions", "user"),
            'The table of "user" is too small: 100 values go into 10 rows, and 90%',
        ),
        (
            {},
            {"city": lambda made: [""] * len(made["city"])},
            {},
            ("empty", "city"),
            '"city" is empty in 100% of evaluation rows, but in 0% of training rows',
        ),
    ],
)
def test_a_planted_fault_is_named_first(shardrec, train_rows, eval_rows, edits, found, said):
    shop.write("train.csv", **train_rows)
    shop.write("eval.csv", 1500, seed=2, **eval_rows)
    train(edits)
    assert findings(shardrec("report", "run", "--json")) == [found]
    assert said in text_of("report.html").partition("Curves")[0]


def test_a_bundle_without_its_files_gets_what_can_be_said(shardrec):
    train({"feature_config.features[0].hash_bucket_size": 10})
    for name in ("train.csv", "eval.csv"):
        Path(name).unlink()
    assert findings(shardrec("report", "run/export/final", "--json")) == [("collisions", "user")]
    assert "The evaluation data could not be read" in text_of("report.html")


def test_a_retriever_that_loses_to_popularity_is_told_so(shardrec):
    random = np.random.default_rng(0)
    items = random.zipf(1.3, 3000) % 400
    rows = pd.DataFrame({"userId": np.arange(3000) % 300, "movieId": items, "timestamp": 1})
    rows.to_csv("ratings.csv", index=False)
    flags = "--train_input_path", "ratings.csv", "--model_dir", "run", "--train_config.num_steps=1"
    trained = shardrec("train", ROOT / "examples" / "retrieval" / "two_tower.config", *flags)
    assert "worse than recommending the most popular items" in trained.err
    assert findings(shardrec("report", "run", "--json")) == [("no learning", "ndcg@10")]
    assert "popular/ndcg@10" in text_of("report.html")


def test_curves_are_scikit_learns():
    random = np.random.default_rng(0)
    values = random.random(1000)
    labels = 1.0 * (random.random(1000) < values**2)
    false, true = roc_points(Scores("probability", "y", values.round(1), labels, np.arange(1000)))
    wanted = metrics.roc_curve(labels, values.round(1), drop_intermediate=False)
    np.testing.assert_allclose([false, true], wanted[:2])
    found = calibration_points(Scores("probability", "y", values, labels, np.arange(1000)))
    wanted = calibration.calibration_curve(labels, values, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(found, wanted[::-1])


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0.0, 1.0], "0.0 0.2 0.4 0.6 0.8 1.0"),
        ([0.7012, 0.7049], "0.701 0.702 0.703 0.704 0.705"),
        ([1, 2], "1 2"),
        ([100, 1900], "0 0.5k 1k 1.5k 2k"),
        ([-3.0, -3.0], "-3.4 -3.2 -3.0 -2.8 -2.6"),
    ],
)
def test_ticks_are_round_and_cover_the_values(values, labels):
    assert " ".join(label for _, label in Axis("", np.array(values), 0, 100).ticks) == labels


def in_chromium(frames, folder):
    program = require(shutil.which("chromium"), "needs chromium on PATH")
    tags = []
    for path, width, scheme in frames:
        # With its policy off, the page has only its escaping to protect it.
        page = re.sub(r"<meta http-equiv[^>]*>", "", Path(path).read_text(encoding="utf-8"))
        style = f"width: {width}px; color-scheme: {scheme}"
        tags.append(f'<iframe style="{style}" srcdoc="{html.escape(page)}"></iframe>')
    (probe := folder / "probe.html").write_text(
        f"<!doctype html><meta charset=utf-8><script>{PROBE}</script>{''.join(tags)}", "utf-8"
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync" + " --no-sandbox" * (os.geteuid() == 0)
    command = [program, *flags.split(), f"--user-data-dir={folder}/profile", "--dump-dom"]
    shown = subprocess.run(
        [*command, probe.as_uri()], capture_output=True, text=True, check=True, timeout=120
    ).stdout
    return json.loads(html.unescape(shown.partition("<body>")[2].rpartition("</body>")[0]))


def test_pages_are_readable_and_users_text_stays_text_in_a_browser(shardrec, tmp_path):
    Path("space.json").write_text(json.dumps(SPACE))
    flags = "--space", "space.json", "--trials", 3, "--model_dir", "search", "--threads", 1
    assert shardrec("tune", "shop.config", *flags).status == 0
    assert shardrec("report", "search", "--output", "study.html").status == 0
    cities = {"city": lambda made: np.where(made["city"] != "Oslo", SCRIPT + "W" * 200, "Rome")}
    shop.write("eval.csv", 1500, seed=2, **cities)
    named = {
        "feature_config.features[2].feature_name": MARKUP,
        "model_config.feature_groups[0].feature_names[2]": MARKUP,
    }
    train(
        named
        | {
            "model_dir": MARKUP,
            "export_config.exporter_type": "best",
            "train_config.save_checkpoints_steps": 30,
        }
    )
    train({"train_config.num_steps": 20})
    assert shardrec("report", MARKUP, "run", "--slice_by", "city").status == 0

    frames = list(
        np.broadcast(np.array([["report.html"], ["study.html"]]), [360, 1200], ["dark", "light"])
    )
    seen = in_chromium(frames, tmp_path)
    for (_, _, scheme), page in zip(frames, seen, strict=True):
        assert (page["ran"], page["foreign"], page["clipped"]) == (False, 0, [])
        assert page["overflow"] <= 0
        assert page["dark"] == (scheme == "dark")
        assert page["contrast"] >= 4.5
        assert page["smallest"] >= 9
    two, study = seen[0], seen[2]
    assert two["sections"] == [
        "Findings",
        "Side by side",
        "Curves",
        "Metrics by slice",
        "Importance",
        "Feature health",
    ]
    assert two["axes"] == [
        ["step", "loss"],
        ["step", "auc_exact"],
        ["false positive rate", "true positive rate"],
        ["predicted rate", "observed rate"],
    ]
    assert SCRIPT in two["text"] and f'The feature "{MARKUP}" has too many unseen' in two["text"]
    assert "train_config.num_steps" in two["text"]
    assert study["sections"] == ["Search"]
    assert study["axes"][0][0] == "trial"
    assert "A search of 3 trials to maximize" in study["text"]
