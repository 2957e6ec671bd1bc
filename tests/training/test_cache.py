"""Rows that are kept in memory give the batches that the files give, with less work."""

import os
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from shardrec.config import edit, parse_config
from shardrec.config.ledger import Ledger
from shardrec.errors import DataError
from shardrec.features.plan import FeaturePlan
from shardrec.models.model import Model
from shardrec.records import dataset
from shardrec.sources import blocks, input_location
from shardrec.sources.conversion import convert
from shardrec.sources.formats import csv_text
from shardrec.training.cache import Cache, sharing_data
from shardrec.training.feed import Feed, Order

CONFIG = """
train_input_path: "rows.csv" eval_input_path: "rows.csv"
data_config {
  with_header: true batch_size: 64 num_epochs: 3 label_fields: "y" sample_weight: "price"
  input_fields { input_name: "y" input_type: INT32 }
  input_fields { input_name: "user" }
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "tags" }
  input_fields { input_name: "seen" }
}
feature_config {
  features { input_names: "user" hash_bucket_size: 100 embedding_dim: 4 }
  features { input_names: "price" feature_type: RawFeature }
  features {
    input_names: "tags" feature_type: TagFeature kv_separator: ":" combiner: "mean"
    vocab_file: "tags.txt" embedding_dim: 4
  }
  features {
    input_names: "seen" feature_type: SequenceFeature num_buckets: 9 embedding_dim: 4
    sequence_combiner { attention {} }
  }
}
model_config {
  model_class: "MultiTower"
  feature_groups { group_name: "all" feature_names: ["user", "price", "tags", "seen"] }
  multi_tower { towers { input: "all" dnn { hidden_units: 4 } } final_dnn { hidden_units: 4 } }
}
eval_config { metrics_set { gauc { uid_field: "user" } } }
"""
ROWS = 1000


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(csv_text, "PIECE_BYTES", 2000)
    monkeypatch.setattr(blocks, "SHUFFLED_ROWS", 300)
    monkeypatch.setattr(blocks, "ORDERED_ROWS", 300)
    tags, seen = ["a:1|b:2", "", "c:0.5"], ["1|2|3", "4", "", "5|6"]
    rows = [f"{n % 2},u{n % 37},{n},{tags[n % 3]},{seen[n % 4]}\n" for n in range(ROWS)]
    Path("rows.csv").write_text("".join(["y,user,price,tags,seen\n", *rows]))
    rows[300], rows[900] = "1,u,cheap,,\n", "1,u,1,a:much,\n"
    Path("bad.csv").write_text("".join(["y,user,price,tags,seen\n", *rows]))
    Path("tags.txt").write_text("a\nb\n")


@pytest.fixture
def transformed(monkeypatch):
    """The sizes of the tables that were transformed."""
    sizes, transform = [], FeaturePlan.transform

    def counting(plan, table, **options):
        sizes.append(len(table))
        return transform(plan, table, **options)

    monkeypatch.setattr(FeaturePlan, "transform", counting)
    return sizes


def feed_of(edits=(), role="train", cached=True):
    root = Ledger(edit(parse_config(CONFIG), dict(edits))).root
    feed = Feed(
        Model(root), input_location(root, role), 2, Order(root) if role == "train" else None
    )
    feed.cache = Cache(root) if cached else None
    return feed


def contents(feed):
    def of(batch):
        bags = [asdict(batch.entries.bags(n)) for n in range(len(batch.entries.layout))]
        return [bags, batch.lengths, batch.numbers, batch.labels, batch.weights, batch.keys]

    return [(of(batch), feed.position) for batch in feed]


@pytest.mark.parametrize(
    "edits",
    [
        {},
        {"data_config.shuffle": False},
        {"data_config.shuffle_buffer_size": 50},
        {"train_input_path": "bad.csv", "data_config.ignore_error": True},
        {"train_input_path": "rows.csv,rows.csv", "data_config.batch_size": 7},
    ],
    ids=str,
)
def test_batches_and_positions_are_those_of_the_files(edits, transformed):
    wanted, work = contents(feed_of(edits, cached=False)), sum(transformed)
    np.testing.assert_equal(contents(feed_of(edits)), wanted)
    assert sum(transformed) - work < work / 2
    (resumed := feed_of(edits)).resume(wanted[20][1])
    np.testing.assert_equal(contents(resumed), wanted[21:])


@pytest.mark.parametrize("name", ["rows.parquet", "rows.mindrecord"])
def test_other_formats_give_their_own_batches(name, monkeypatch):
    monkeypatch.setattr(dataset, "_BATCH_ROWS", 100)  # A set deals rows to its splits by the seed.
    convert("rows.csv", name)
    edits = {"train_input_path": name}
    np.testing.assert_equal(contents(feed_of(edits)), contents(feed_of(edits, cached=False)))


def test_evaluation_is_kept_from_its_second_pass(transformed):
    feed = feed_of(role="eval")
    first = contents(feed)
    assert sum(transformed) <= ROWS and max(transformed) < ROWS
    np.testing.assert_equal(contents(feed), first)
    transformed.clear()
    np.testing.assert_equal(contents(feed), first)
    assert not transformed


@pytest.mark.parametrize(
    "edits",
    [
        {"data_config.num_epochs": 1},
        {"train_config.num_steps": 5},
        {"data_config.cache_megabytes": 0},
    ],
    ids=str,
)
def test_a_single_pass_does_no_more_work(edits, transformed):
    next(iter(feed_of(edits, cached=False)))
    plain = transformed.copy()
    next(iter(feed_of(edits)))
    assert transformed == plain * 2


def test_data_over_the_cap_costs_one_piece(transformed):
    edits = {"train_input_path": ",".join(["rows.csv"] * 12), "data_config.cache_megabytes": 1}
    list(islice(feed_of(edits, cached=False), 400))
    plain = transformed.copy()
    list(islice(feed_of(edits), 400))
    probe, *rest = transformed[len(plain) :]
    assert rest == plain and probe < 200


def test_a_bad_row_is_still_named():
    with pytest.raises(DataError, match=r"bad.csv, line (302|902)"):
        contents(feed_of({"train_input_path": "bad.csv"}))


def test_trials_take_over_only_what_they_would_have_made(transformed):
    def work_of(edits):
        wanted = contents(feed_of(edits, cached=False))
        transformed.clear()
        np.testing.assert_equal(contents(feed_of(edits)), wanted)
        return len(transformed)

    user, from_files, from_parsed = "feature_config.features[0]", 2, 1
    with sharing_data():
        assert work_of({}) == from_files
        assert not work_of({f"{user}.embedding_dim": 8, "data_config.batch_size": 50})
        assert not work_of({"train_config.seed": 3, "model_config.embedding_regularization": 1})
        assert work_of({f"{user}.hash_bucket_size": 7}) == from_parsed
        assert work_of({}) == from_parsed
        Path("tags.txt").write_text("b\na\n")
        assert work_of({}) == from_parsed
        assert work_of({"data_config.input_fields[3].default_val": "a:1"}) == from_files
        assert work_of({}) == from_files
        os.utime("rows.csv", (0, 0))
        assert work_of({}) == from_files
