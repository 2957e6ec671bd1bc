"""Each row of the table in docs/limits.md: the code's constant, and a job of a given size."""

import json
import re
import struct
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from limits import capped
from retrieval_support import clubs, wals_config
from support import DATA, ROOT

import shardrec
from shardrec import records
from shardrec.cluster import launch
from shardrec.config import edit, expansion, parse_config, syntax
from shardrec.config.ledger import Ledger
from shardrec.features import combo, formula, indexers, raw, sequence, text_functions
from shardrec.features.cells import CellError
from shardrec.kernels.checksum import masked_crc32c
from shardrec.models import bert, dense, placement, pooling
from shardrec.models.backbone import expressions, graph, program, stages, tf_functions
from shardrec.models.matching import sampling
from shardrec.models.multi_task import mmoe
from shardrec.models.objectives import matching, metrics, tasks
from shardrec.records import header, schema
from shardrec.retrieval import encoders, task, wals
from shardrec.serving import recommender, scorer
from shardrec.serving.http import connection, wire
from shardrec.serving.http.launch import IDLE_SECONDS
from shardrec.serving.http.settings import Settings as ServerSettings
from shardrec.sources import Layout, days, open_source, windows
from shardrec.sources.formats import csv_text, named_values, tfrecord
from shardrec.sources.reader import PIECE_BYTES
from shardrec.training import feed, patterns
from shardrec.training.learner import Learner
from shardrec.training.settings import Settings


def documented():
    """The table's figures, by their rows' names."""
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    table = page.partition("\n## Limits")[2].partition("\n## ")[0]
    return {name: _figure(most) for name, most in re.findall(r"(?m)^\| (.+?) \| (\d.*?) \|", table)}


def _figure(text):
    if power := re.fullmatch(r"2\^(\d+)( - 1)?", text):
        return 2 ** int(power[1]) - bool(power[2])
    number, _, unit = text.replace(",", "").partition(" ")
    return int(number) << {"": 0, "KiB": 10, "MiB": 20, "GiB": 30}[unit]


class Limit(NamedTuple):
    constant: int
    job: Callable[[int], object] | None = None
    """Those without one need a server, and are tried in tests/serving."""
    refusal: str = ""
    is_cheap: bool = True
    """Whether to run the job at the limit too."""


def config_of(case, edits):
    return shardrec.load_config(DATA / "models" / case / "pipeline.config", edits)


def build(case, edits):
    root = Ledger(config_of(case, edits)).root
    Settings(root)
    return Learner(root)


def setting(case, path, **edits):
    return lambda size: build(case, edits | {path: size})


def ids(settings, *cells):
    fields = "input_fields { input_name: 'a' } input_fields { input_name: 'b' }"
    text = f"data_config {{ {fields} }} feature_configs {{ input_names: 'a' {settings} }}"
    return shardrec.feature_ids(parse_config(text), {"a": list(cells), "b": ["x"] * len(cells)})


def read(kind, name):
    data = f"input_type: {kind} input_fields {{ input_name: 'a' }}"
    layout = Layout.from_config(Ledger(parse_config(f"data_config {{ {data} }}")).root.data_config)
    return list(windows(open_source(layout, name, ["a"]), batch_size=8))


def backbone(blocks, last):
    first = 'blocks { name: "b0" inputs { feature_group_name: "all" } }'
    config = config_of("dcn", {"model_config.model_class": "RankModel"})
    config.model_config.ClearField("dcn")
    edit(config, {"model_config.backbone": f'{first} {blocks} concat_blocks: "{last}"'})
    return Learner(Ledger(config).root)


def block(number, settings=""):
    return f'blocks {{ name: "b{number}" inputs {{ block_name: "b{number - 1}" }} {settings} }}'


def repeated(count):
    return f"repeat {{ num_repeat: {count} output_concat_axis: 1 keras_layer {{ {_DROPOUT} }} }}"


def evaluated(text):
    return backbone(block(1, f'lambda {{ expression: "{text}" }}'), "b1")


def nested_packages(count):
    def taking(number):
        source = f'package_name: "p{number}"' if number < count else 'feature_group_name: "all"'
        return f'blocks {{ name: "c{number}" inputs {{ {source} }} }}'

    packages = (f'packages {{ name: "p{number}" {taking(number + 1)} }}' for number in range(count))
    backbone(taking(0) + "".join(packages), "c0")


def config_file(size):
    Path("big.config").write_text("#" * size)
    shardrec.load_config("big.config")


def nested_messages(levels):
    opening = "model_config { backbone { blocks { keras_layer { st_params { fields { value {"
    cycle = ["list_value {", "values {"] * levels
    parse_config(" ".join([opening, *cycle[: levels - 8]]) + "}" * (levels - 1))


def expanded(size):
    shared = f"shared_names: 'f[1-1024]' vocab_list: '{'w' * (size // 1024)}'"
    text = f"data_config {{ auto_expand_input_fields: true }} feature_configs {{ {shared} }}"
    Path("wide.config").write_text(text)
    shardrec.load_config("wide.config")


def long_line(size):
    Path("long.csv").write_bytes(b"b\n" * 10_000 + b"x" * (size + PIECE_BYTES) + b"\n")
    read("CSVInput", "long.csv")


def long_record(size):
    length = struct.pack("<Q", size)
    checksum = masked_crc32c(np.frombuffer(length, np.uint8))
    Path("long.tfrecord").write_bytes(length + struct.pack("<I", checksum) + bytes(100))
    read("TFRecordInput", "long.tfrecord")


def many_names(count):
    row = {"a": "x"} | {f"n{number}": 1 for number in range(count - 1)}
    Path("names.jsonl").write_text(json.dumps(row) + "\n")
    read("JsonLinesInput", "names.jsonl")


def range_of_days(count):
    days.paths_by_day(f"2000-01-01..{np.datetime64('2000-01-01') + (count - 1)}")


def vocabulary(size):
    with Path("words.txt").open("wb") as file:
        file.truncate(size)
    ids("vocab_file: 'words.txt'", "x")


def combinations(count, rows=1):
    settings = "input_names: 'b' feature_type: ComboFeature combo_input_seps: ['|', '']"
    ids(f"{settings} hash_bucket_size: 9", *["|".join("x" * count)] * rows)


def compared(count):
    text = pa.array(["x" * count])
    try:
        text_functions.edit_distances(text, text, by_byte=False)
    except CellError as error:  # A plan would add the feature and the line.
        raise shardrec.errors.DataError(error) from None


def sampler(kind, **settings):
    path = f"data_config.{kind}"
    files = "user_input_path: 'u' item_input_path: 'i' hard_neg_edge_input_path: 'e'"
    own = " ".join(f"{name}: {value}" for name, value in settings.items())
    extra = f"{files} user_id_field: 'user_id' attr_fields: {_ITEM_COLUMNS}" * ("hard" in kind)
    return build("dssm_in_batch", {path: f"item_id_field: 'item_id' {own} {extra}"})


def history(length):
    edits = {"data_config.history": f"input_name: 'tags' max_len: {length}"}
    encoders.history_of(build("dcn", edits).model, ["tags"])


@cache
def retriever():
    shardrec.train(config := wals_config(Path(), clubs()), threads=1, progress=False)
    return shardrec.load(config.model_dir)


def factorization(width):
    config = wals_config(Path(), [], {"model_config.wals.embedding_dim": width})
    wals.Wals.from_config(Ledger(config).root.model_config)


def writer(fields=1, shape=None, indexed=0, **options):
    definition = {"type": "int32"} | ({"shape": shape} if shape else {})
    fields = {f"f{number}": definition for number in range(fields)}
    records.Writer("set.mindrecord", fields, index=list(fields)[:indexed], **options).abort()


def processes(count):
    with launch.joined(count, []):
        pass


_DROPOUT = 'class_name: "Dropout" st_params { fields { key: "rate" value { number_value: 0.1 } } }'
_ITEM_COLUMNS = ["item_id", "cate_id", "brand", "price", "tags", "pop"]
_TOWER = "model_config.dcn.deep_tower.dnn.hidden_units"
_SERVER = ServerSettings("")
costly = partial(Limit, is_cheap=False)

LIMITS = {
    "Size of a config": Limit(syntax.MAX_CONFIG_BYTES, config_file, "larger than 16 MiB"),
    "Nested messages": Limit(syntax.MAX_NESTING, nested_messages, "more than 64 levels"),
    "Names from the ranges of one list": Limit(
        expansion.MAX_NAMES, lambda n: expansion.expand_names([f"f[1-{n}]"]), "100,000 names"
    ),
    "Size of an expanded config": costly(expansion.MAX_EXPANDED_BYTES, expanded, "256 MiB"),
    "Repeats and alternatives in a pattern with a lookaround": Limit(
        patterns.MAX_BRANCHES,
        lambda n: build("dcn", {"train_config.freeze_gradient": ["^(?!dnn)" + "x*" * n]}),
        "could take too long",
    ),
    "Size of a line of text": costly(csv_text.ROW_BYTES, long_line, "longer than 64 M"),
    "Size of a TFRecord record": costly(tfrecord.RECORD_BYTES, long_record, "limit of 256 M"),
    "Names in a piece of JSON Lines or TFRecord": Limit(
        named_values.MAX_NAMES, many_names, "16,384 different names"
    ),
    "Days in a path's range": Limit(days.MAX_DAYS, range_of_days, "10,000 days"),
    "`batch_size`": Limit(
        feed.MAX_BATCH_SIZE, setting("dcn", "data_config.batch_size"), "to 4,194,304"
    ),
    "Rows in a table": Limit(
        indexers.MAX_BUCKETS, lambda n: ids(f"hash_bucket_size: {n}", "x"), "number of rows"
    ),
    "`embedding_dim`": Limit(
        placement.MAX_EMBEDDING_DIM,
        setting("dcn", "feature_config.features[0].embedding_dim"),
        "to 65,536",
    ),
    "Size of a `vocab_file`": costly(indexers.MAX_VOCABULARY_BYTES, vocabulary, "at most 1 GiB"),
    "Numbers in a raw feature": Limit(
        raw.MAX_WIDTH,
        lambda n: ids(f"feature_type: RawFeature embedding_dim: 1 raw_input_dim: {n}", "1"),
        "to 1,000,000",
    ),
    "Steps in a sequence": Limit(
        sequence.MAX_STEPS,
        lambda n: ids("feature_type: SequenceFeature num_buckets: 2", "|".join("1" * n)),
        "over 100,?000",
    ),
    "Combinations in a row": Limit(combo.MAX_COMBINATIONS, combinations, "limit is 100,000"),
    "Combinations in a row, on average": costly(
        combo.MAX_MEAN_COMBINATIONS, partial(combinations, rows=4000), "limit is 1,000"
    ),
    "Parts of a formula": Limit(
        formula.MAX_TOKENS,
        lambda n: ids(f"feature_type: ExprFeature expression: '{'-' * (n - 1)}a'", "1"),
        "more than 200 parts",
    ),
    "Terms or characters in a compared text": Limit(
        text_functions.MAX_COMPARED, compared, "to 4,096 or fewer"
    ),
    "Weights in a layer": costly(
        dense.MAX_LAYER_WEIGHTS, lambda n: build("dcn", {_TOWER: [1, n]}), "1,073,741,824 weights"
    ),
    "Layers in a stack": Limit(
        dense.MAX_LAYERS, lambda n: build("dcn", {_TOWER: [2] * n}), "Keep 256"
    ),
    "Width of a transformer": costly(
        bert.MAX_WIDTH, setting("uniter", "model_config.uniter.config.hidden_size"), "to 16,384"
    ),
    "Experts": costly(
        mmoe.MAX_EXPERTS, setting("mmoe", "model_config.mmoe.num_expert"), "to 1,024"
    ),
    "`num_class`": costly(
        tasks.MAX_CLASSES, setting("multi_class", "model_config.num_class"), "to 16,777,216"
    ),
    "`pad_sequence_length`": Limit(
        pooling.MAX_PADDED_STEPS,
        setting(
            "text_cnn", "feature_config.features[2].sequence_combiner.text_cnn.pad_sequence_length"
        ),
        "to 100,000",
    ),
    "`num_thresholds`": Limit(
        metrics.MAX_THRESHOLDS,
        setting("dcn", "eval_config.metrics_set[0].auc.num_thresholds"),
        "to 10,000,000",
    ),
    "`num_repeat`": Limit(
        stages.MAX_COPIES, lambda n: backbone(block(1, repeated(n)), "b1"), "to 1,000"
    ),
    "Nested packages": Limit(graph.MAX_NESTING, nested_packages, "more than 40 deep"),
    "Steps of a backbone": costly(
        program.MAX_CALLS,
        lambda n: backbone(block(1, 'layers { lambda { expression: "lambda x: x" } }' * n), "b1"),
        "more than 20,000 steps",
    ),
    "Characters in a lambda": Limit(
        expressions.MAX_LENGTH, lambda n: evaluated("lambda x:" + "x".rjust(n - 9)), "4,000 char"
    ),
    "Depth of a lambda": Limit(
        expressions.MAX_DEPTH, lambda n: evaluated(f"lambda x: {'-' * n}x"), "nest 50 deep"
    ),
    "Items that a lambda goes through": costly(
        expressions.MAX_ITEMS, lambda n: evaluated(f"lambda x: x * len(range({n}))"), "100,000"
    ),
    "Values in a lambda's tensor": costly(
        tf_functions.MAX_VALUES, lambda n: evaluated(f"lambda x: tf.ones([{n}])"), "536,870,912"
    ),
    "`num_sample`": Limit(
        sampling.MAX_SAMPLES,
        lambda n: sampler("negative_sampler_from_data", num_sample=n),
        "to 1,000,000",
    ),
    "`num_hard_sample`": Limit(
        sampling.MAX_HARD_SAMPLES,
        lambda n: sampler("hard_negative_sampler", num_sample=1, num_hard_sample=n),
        "to 10,000",
    ),
    "`history.max_len`": Limit(encoders.MAX_HISTORY, history, "to 10,000"),
    "`num_negative_samples`": Limit(
        matching.MAX_MINED,
        setting("dropoutnet_mining", "model_config.dropoutnet.softmax_loss.num_negative_samples"),
        "to 65,536",
    ),
    "Width of WALS": Limit(wals.MAX_WIDTH, factorization, "1,?024"),
    "`k`": Limit(task.MAX_K, lambda n: retriever().recommend("u1", k=n), "to 10,000"),
    "`recent` items": Limit(
        recommender.MAX_RECENT, lambda n: retriever().recommend(recent=[100] * n), "last 100,000"
    ),
    "Shards": Limit(header.MAX_SHARDS, lambda n: writer(shards=n), "1,?000 shards"),
    "`page_size`": Limit(header.MAX_PAGE_SIZE, lambda n: writer(page_size=n), "page_size"),
    "`header_size`": Limit(header.MAX_HEADER_SIZE, lambda n: writer(header_size=n), "header_size"),
    "Fields": Limit(schema.MAX_FIELDS, writer, "65,535 field names"),
    "Indexed fields": Limit(schema.MAX_INDEX_FIELDS, lambda n: writer(n, indexed=n), "996 fields"),
    "Axes of an array": Limit(schema.MAX_DIMENSIONS, lambda n: writer(shape=[1] * n), "1 to 32"),
    "`--nproc`": costly(launch.MOST_PROCESSES, processes, "1 to 256"),
    "Size of a request's body": Limit(_SERVER.max_body_bytes),
    "Rows in a request": Limit(_SERVER.max_rows),
    "Size of `common`, times the rows": Limit(scorer.MAX_REPEATED_BYTES),
    "The longest sequence, times the rows": Limit(scorer.MAX_PADDED_STEPS),
    "Rows that wait in a worker": Limit(_SERVER.max_queue_rows),
    "Bodies of the largest size still arriving": Limit(wire.MAX_ARRIVING_BODIES),
    "Seconds for a body to arrive": Limit(wire.BODY_SECONDS),
    "Size of headers that are still arriving": Limit(connection.MAX_HEADER_BYTES),
    "Seconds for a connection to bring its next headers": Limit(IDLE_SECONDS),
}


def padded_sequences():
    model = build("multi_tower_din", {"feature_config.features[:].embedding_dim": 64}).model
    columns = model.plan.columns(labelled=False)
    source = open_source(model.layout, str(DATA / "models/multi_tower_din/rows.csv"), columns)
    rows = next(windows(source, batch_size=8)).table.take([0] * 1000).to_pydict()
    for feature in map(model.plan.feature, model.plan.configs):
        if feature.is_sequence:
            rows[feature.name][0] = "|".join("1" * sequence.MAX_STEPS)
    model.forward(model.plan.transform(pa.record_batch(rows, source.schema), labelled=False))


def backtracking():
    learner = build("dcn", {"train_config.freeze_gradient": ["(.*)*(.*)*@", "(dnn_0/)+kernel"]})
    assert not learner.model.variables["dnn/dnn_0/kernel"].requires_grad


OTHERS = {
    "a network too large": (lambda: build("dcn", {_TOWER: [30_000] * 9}), "refused.*cannot fit"),
    "sequences too long to pad": (padded_sequences, "refused.*100,000 steps.*cannot fit"),
    "a pattern that would backtrack for ever": (backtracking, "worked"),
    "a formula of digits": (
        lambda: ids(f"feature_type: ExprFeature expression: '{'1' * 200_000}x'", "1"),
        "refused.*Cannot read",
    ),
    "a vocabulary with no end": (lambda: ids("vocab_file: '/dev/zero'", "x"), "refused.*1 GiB"),
    "a config with no end": (lambda: shardrec.load_config("/dev/zero"), "refused.*16 MiB"),
}


def outcomes():
    torch.set_num_threads(1)
    retriever()
    for name, most in documented().items():
        if job := (limit := LIMITS[name]).job:
            if limit.is_cheap:  # It also compiles any kernel, so it has more time.
                yield f"at {name}", capped.outcome(job, most, seconds=120)
            yield f"past {name}", capped.outcome(job, most + 1)
    for name, (job, _) in OTHERS.items():
        yield name, capped.outcome(job)


if __name__ == "__main__":
    capped.report(outcomes())
