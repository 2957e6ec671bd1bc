"""Record tests/data/formats: TFRecord files, and what EasyRec makes of our fg.json.

Run it with the Python of an EasyRec install.
"""

import json
from pathlib import Path

import tensorflow as tf
from easy_rec.python.utils.convert_rtp_fg import convert_rtp_fg
from google.protobuf.json_format import MessageToDict

FOLDER = Path(__file__).parent.parent / "data" / "formats"
MODEL_TYPES = ["deepfm", "wide_and_deep", "multi_tower", "esmm", "dbmtl"]


def row(n):
    train = tf.train
    return {
        "n": train.Feature(int64_list=train.Int64List(value=[(-3) ** n] if n % 7 else [])),
        "x": train.Feature(float_list=train.FloatList(value=[n / 4])),
        "id": train.Feature(bytes_list=train.BytesList(value=[("é" * n * 3).encode()])),
        "v": train.Feature(int64_list=train.Int64List(value=range(n % 3 + 2))),
    }


def main():
    with tf.io.TFRecordWriter(str(FOLDER / "examples.tfrecord")) as writer:
        for n in range(30):
            example = tf.train.Example(features=tf.train.Features(feature=row(n)))
            writer.write(example.SerializeToString(deterministic=True))
    with tf.io.TFRecordWriter(str(FOLDER / "batches.tfrecord")) as writer:
        for start in range(0, 30, 5):
            batch = tf.train.SequenceExample()
            for n in range(start, start + 5):
                for name, feature in row(n).items():
                    batch.feature_lists.feature_list[name].feature.append(feature)
            writer.write(batch.SerializeToString(deterministic=True))

    configs = {}
    for name, model_type in [("every_type", ""), *(("plain", kind) for kind in MODEL_TYPES)]:
        config = convert_rtp_fg(
            str(FOLDER / f"{name}.fg.json"),
            label_fields=["click", "buy"],
            num_steps=1000,
            model_type=model_type,
            selected_cols="0,1,2",
            input_type="RTPInput",
        )
        configs[f"{name} {model_type}"] = MessageToDict(config, preserving_proto_field_name=True)
    lines = (json.dumps({"case": case, "config": config}) for case, config in configs.items())
    (FOLDER / "from_fg.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
