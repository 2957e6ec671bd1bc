"""Writes cases.jsonl: EasyRec's own losses, gradients and outputs for random logits.

Run it with a Python that has EasyRec. It covers what golden/losses.jsonl does not: towers,
task spaces, learned weights and distillation.
"""

import json
from collections import OrderedDict
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from easy_rec.python.loss import listwise_loss
from easy_rec.python.model.esmm import ESMM
from easy_rec.python.model.multi_task_model import MultiTaskModel
from easy_rec.python.model.rank_model import RankModel
from easy_rec.python.protos.easy_rec_model_pb2 import EasyRecModel
from google.protobuf import text_format

tf.disable_v2_behavior()
listwise_loss.tf = tf  # That module uses TensorFlow 1's names.
ROWS = 10


def kd(kind, more="", pred="logits"):
    return f'kd {{ loss_type: {kind} pred_name: "{pred}" soft_label_name: "soft" {more} }}'


def towers(first, second, model="simple_multi_task"):
    entries = (f'task_towers {{ tower_name: "{n}" {t} }}' for n, t in [("a", first), ("b", second)])
    return f"{model} {{ {' '.join(entries)} }}"


def esmm(cvr):
    ctr = 'ctr_tower { tower_name: "a" weight: 2 }'
    return f'esmm {{ {ctr} cvr_tower {{ tower_name: "b" {cvr} }} }}'


SCENE = 'task_space_indicator_name: "scene" task_space_indicator_value: "home"'
LEARNED = "loss_weight_strategy: Uncertainty"
PROBS = "pred_is_logits: false label_is_logits: false temperature: 3"
# Each case is (model_config, the soft label's width, whether rows have sample weights).
CASES = [
    (kd("CROSS_ENTROPY_LOSS", "temperature: 2 loss_weight: 0.5"), 1, False),
    (kd("CROSS_ENTROPY_LOSS", f"{SCENE} out_task_space_weight: 0 loss_weight: 3"), 1, False),
    ("num_class: 3 " + kd("CROSS_ENTROPY_LOSS", "temperature: 2"), 3, False),
    ("num_class: 3 " + kd("CROSS_ENTROPY_LOSS", PROBS, "probs"), 3, False),
    (kd("KL_DIVERGENCE_LOSS", 'temperature: 2 loss_name: "teach"'), 1, False),
    (kd("KL_DIVERGENCE_LOSS", PROBS, "probs"), 1, False),
    ("num_class: 3 " + kd("KL_DIVERGENCE_LOSS", PROBS, "probs"), 3, False),
    (kd("BINARY_CROSS_ENTROPY_LOSS", "label_is_logits: false temperature: 2"), 1, False),
    ("num_class: 3 " + kd("BINARY_CROSS_ENTROPY_LOSS", "label_is_logits: false"), 3, False),
    ("num_class: 3 " + kd("L2_LOSS", "loss_weight: 0.1"), 3, False),
    (kd("PAIRWISE_HINGE_LOSS", 'pairwise_hinge_loss { session_name: "group" }'), 1, False),
    (
        f"{LEARNED} losses {{ loss_type: CLASSIFICATION learn_loss_weight: true }}"
        " losses { loss_type: L2_LOSS learn_loss_weight: true }"
        ' losses { loss_type: PAIR_WISE_LOSS weight: 0.3 loss_name: "order" }',
        1,
        True,
    ),
    (
        "num_class: 2 losses { loss_type: JRC_LOSS"
        ' jrc_loss { session_name: "group" loss_weight_strategy: "uncertainty" } }',
        1,
        True,
    ),
    (
        "losses { loss_type: LISTWISE_RANK_LOSS listwise_rank_loss {"
        ' session_name: "group" scale_logits: true transform_fn: "tf.math.log1p" } }',
        1,
        False,
    ),
    (
        "losses { loss_type: LISTWISE_DISTILL_LOSS"
        ' listwise_distill_loss { session_name: "group" scale_logits: true } }',
        1,
        False,
    ),
    (towers("weight: 2 num_class: 3", "loss_type: L2_LOSS use_sample_weight: false"), 1, True),
    (
        towers(
            f"{SCENE} in_task_space_weight: 2 out_task_space_weight: 0.5",
            'task_space_indicator_label: "label" out_task_space_weight: 0',
        ),
        1,
        True,
    ),
    (
        LEARNED
        + " "
        + towers(
            'losses { loss_type: CLASSIFICATION learn_loss_weight: true loss_name: "click" }',
            'weight: 3 losses { loss_type: BINARY_FOCAL_LOSS weight: 0.5 loss_name: "buy" }',
        ),
        1,
        True,
    ),
    (
        towers(
            "",
            'weight: 2 relation_tower_names: "a" losses { loss_type: CLASSIFICATION }'
            " losses { loss_type: ORDER_CALIBRATE_LOSS weight: 0.7 }",
            "dbmtl",
        )
        + " "
        + kd("KL_DIVERGENCE_LOSS", pred="logits_b"),
        1,
        False,
    ),
    (esmm("weight: 0.5"), 1, False),
    (esmm("loss_type: L2_LOSS"), 1, False),
]


def record(text, soft_width, weighted, random):
    config = text_format.Parse(text, EasyRecModel())
    kind = config.WhichOneof("model")
    soft = random.dirichlet([1, 1, 1], ROWS)
    labels = OrderedDict(
        label=random.randint(2, size=ROWS),
        second=random.randint(2, size=ROWS),
        soft=(soft if soft_width == 3 else soft[:, 0]).round(3),
    )
    group, home = random.randint(3, size=ROWS), random.rand(ROWS) < 0.5
    weights = random.choice([0, 0.5, 1, 3], ROWS) if weighted else None

    model = object.__new__({None: RankModel, "esmm": ESMM}.get(kind, MultiTaskModel))
    model._base_model_config = model._model_config = config
    model._loss_type, model._num_class = config.loss_type, config.num_class
    model._losses, model._label_name, model._label_name_dict = config.losses, "label", {}
    model._prediction_dict, model._loss_dict, model._outputs = {}, {}, []
    model._sample_weight = tf.constant(weights, tf.float32) if weighted else 1.0
    model._feature_dict = {"group": group, "scene": np.where(home, "home", "search")}
    model._labels = OrderedDict(
        (name, tf.constant(values, tf.float32 if name == "soft" else tf.int32))
        for name, values in labels.items()
    )
    if kind == "esmm":
        model._cvr_tower_cfg, model._ctr_tower_cfg = config.esmm.cvr_tower, config.esmm.ctr_tower
        model._init_towers([config.esmm.cvr_tower, config.esmm.ctr_tower])
    elif kind:
        model._init_towers(getattr(config, kind).task_towers)
    widths = {t.tower_name: t.num_class for t in model._task_towers} if kind else {}
    logits = {
        name: random.normal(0, 2, (ROWS, width)).round(3)
        for name, width in (widths or {"": config.num_class}).items()
    }
    tensors = {name: tf.constant(values, tf.float32) for name, values in logits.items()}
    model._add_to_prediction_dict(tensors if kind else tensors[""])
    losses = model.build_loss_graph()
    grads = tf.gradients(tf.add_n(list(losses.values())), list(tensors.values()))
    variables = {v: random.normal(size=v.shape).round(3) for v in tf.trainable_variables()}
    results = {
        "losses": losses,
        "grads": dict(zip(tensors, grads, strict=True)),
        "outputs": {name: model._prediction_dict[name] for name in sorted(model.get_outputs())},
    }
    with tf.Session() as session:
        session.run([variable.assign(value) for variable, value in variables.items()])
        results = session.run(results)
    inputs = {"labels": labels, "weights": weights, "group": group, "home": home, "logits": logits}
    inputs["variables"] = {variable.op.name: value for variable, value in variables.items()}
    return {"model": text, **inputs, **results}


with Path(__file__).with_name("cases.jsonl").open("w") as file:
    for seed, case in enumerate(CASES):
        with tf.Graph().as_default():
            row = record(*case, np.random.RandomState(seed))
        print(json.dumps(row, default=lambda a: a.astype(float).round(7).tolist()), file=file)
