"""What it means when a field is set and nothing reads it.

A verdict applies only to a field that no builder read, so honouring a field needs no change here
beyond deleting its row. A field with no row is unsupported.
"""

from collections.abc import Iterator
from typing import Any, Final, Literal, NamedTuple

Kind = Literal["no effect", "approximated", "unsupported"]
NO_EFFECT: Final = "no effect"
APPROXIMATED: Final = "approximated"
UNSUPPORTED: Final = "unsupported"


class Verdict(NamedTuple):
    kind: Kind
    text: str


NO_VERDICT = Verdict(
    UNSUPPORTED, "This is not supported with the rest of this config. Remove it to run without it."
)
AT_DEFAULT = Verdict(NO_EFFECT, "It is set to its default.")
EMPTY = Verdict(NO_EFFECT, "It is empty.")

# Each reason, with the fields that it holds for. A name with no dot continues the message before.
_NO_EFFECT = {
    "It tunes TensorFlow's parameter servers. There are none, and every step is synchronous.": (
        "TrainConfig.sync_replicas sparse_accumulator_type FeatureConfig.max_partitions "
        "DatasetConfig.chief_redundant"
    ),
    "The launcher sets the number of processes: --nproc, or torchrun.": (
        "TrainConfig.train_distribute num_gpus_per_worker"
    ),
    "Many processes always divide the input among them.": "DatasetConfig.shard file_shard",
    "It sizes a TensorFlow thread pool. Use --threads.": (
        "TrainConfig.inter_op_parallelism_threads intra_op_parallelism_threads "
        "DatasetConfig.num_parallel_calls"
    ),
    "It sizes a buffer of TensorFlow's input pipeline.": "DatasetConfig.prefetch_size",
    "It asks for TensorFlow's own traces and summaries.": (
        "TrainConfig.is_profiling write_graph summary_model_vars SeqAttGroupConfig.tf_summary "
        "OverlapFeature.print_first_n summarize MappedDotProduct.print_first_n summarize"
    ),
    "It is for the work queue of Alibaba's PAI.": (
        "DatasetConfig.pai_worker_queue pai_worker_slice_num"
    ),
    "The files themselves say this.": (
        "DatasetConfig.n_data_batch_tfrecord data_compression_type selected_col_types"
    ),
    "Only RTP inputs use it.": "DatasetConfig.selected_cols rtp_separator",
    "It matters only to a group with sequence_features.": "FeatureGroupConfig.negative_sampler",
    "It matters only with use_moving_average.": "Optimizer.moving_average_decay",
    "It matters only with fine_tune_checkpoint.": (
        "TrainConfig.fine_tune_ckpt_var_map force_restore_shape_compatible "
        "fine_tune_allow_changes EasyRecModel.restore_filters"
    ),
    "The tables are in host memory already.": "FeatureConfigV2.embedding_on_cpu",
    "This feature, as it is set up and used, has no use for it.": (
        "FeatureConfig.embedding_name embedding_dim hash_bucket_size num_buckets boundaries "
        "separator kv_separator seq_multi_sep vocab_file vocab_list lookup_max_sel_elem_num "
        "combiner initializer precision min_val max_val normalizer_fn raw_input_dim "
        "sequence_combiner sub_feature_type sequence_length expression combo_join_sep "
        "combo_input_seps ev_params initial_vectors_path table_dir"
    ),
    "No table of this model takes it from here.": "EasyRecModel.ev_params table_dir",
    "It sizes the tables of NVIDIA's SOK. Here a table takes the memory that its rows need.": (
        "EVParams.use_cache init_capacity max_capacity"
    ),
    "As in EasyRec, it cuts only sequences that a backbone block or MIND takes step by step.": (
        "FeatureConfig.max_seq_len"
    ),
    "A key that is not in the group always gets a table of its own.": (
        "SeqAttGroupConfig.allow_key_search"
    ),
    "It is for a group's sequence_features, and not for seq_att_groups.": (
        "SeqAttGroupConfig.seq_dnn need_key_feature allow_key_transform transform_dnn"
    ),
    "No layer of this network has one.": "DNN.activation use_bn dropout_ratio",
    "Only a label's function is applied, and only with no user_define_fn_path.": (
        "DatasetConfig.Field.user_define_fn"
    ),
    "A label's function always gives floats.": "DatasetConfig.Field.user_define_fn_res_type",
    "It is for Parquet input.": "DatasetConfig.drop_remainder",
    "It is a label for people.": (
        "EasyRecModel.model_name DSSMTower.id DSSM_SENet_Tower.id DATTower.id "
        "ExpertTower.expert_name"
    ),
    "EasyRec does not act on it either.": (
        "CrossTower.input DeepFM.wide_regularization BSTEncoder.use_position_embeddings "
        "Transformer.use_position_embeddings CoMetricLearningI2I.item_id "
        "NaryDisEmbedding.inter_ary_pooling DatasetConfig.eval_batch_size "
        "EvalConfig.eval_interval_secs max_evals save_graph "
        "TrainConfig.startup_delay_steps protocol tensor_fuse"
    ),
    "With a retrieval block, the rows are always in memory.": "DatasetConfig.cache_megabytes",
    "An export takes any number of rows.": "ExportConfig.batch_size",
    "An export always takes one input for each field, under the field's name.": (
        "ExportConfig.multi_placeholder placeholder_named_by_input"
    ),
    "An export takes a field of several values either as text or as a list.": (
        "ExportConfig.multi_value_fields auto_multi_value"
    ),
    "An export does not return its inputs. Use predict's --reserved_cols, or feature_ids.": (
        "ExportConfig.export_features"
    ),
    "It adds an output for Alibaba's RTP, which cannot load this export.": (
        "ExportConfig.export_rtp_outputs"
    ),
    'For WALS, or with exporter_type: "none", it matters only to `shardrec export`.': (
        "ExportConfig.filter_inputs asset_files"
    ),
    "An update is one file or a run of messages, with nothing written beside it.": (
        "IncrementSaveConfig.debug_save_update"
    ),
    "A follower starts where its export ends, and takes any other folder as an argument.": (
        "IncrementSaveConfig.File.mount_path IncrementSaveConfig.Kafka.Consumer.offset timeout"
    ),
    'It matters only to early stopping, or with exporter_type: "best".': (
        "ExportConfig.best_exporter_metric metric_bigger"
    ),
    'Training exports nothing for WALS, or with exporter_type: "none". Use `shardrec export`.': (
        "ExportConfig.exporter_type exports_to_keep"
    ),
    "Only MultiTowerDIN takes din_towers, and only MultiTowerBST takes bst_towers.": (
        "MultiTower.din_towers bst_towers"
    ),
    "It matters only to early stopping.": "ExportConfig.early_stop_params max_check_steps",
}

_UNSUPPORTED = {
    "DataHub cannot be read. Stream the topic through Kafka, or save its rows to a CSV file and "
    "set train_input_path or eval_input_path.": (
        "EasyRecConfig.datahub_train_input datahub_eval_input"
    ),
    "Updates are not written to DataHub. Use fs or kafka.": "IncrementSaveConfig.datahub",
    "A config may not run Python code. Compute the column beforehand, and remove this.": (
        "DatasetConfig.extra_label_func DatasetConfig.Field.user_define_fn_path"
    ),
    "A custom model is Python code written for TensorFlow. Choose a built-in model_class.": (
        "EasyRecModel.custom_model"
    ),
    "EasyRec refuses this combiner too. Use attention or text_cnn.": (
        "SequenceCombiner.multi_head_attention"
    ),
    "The config has not been expanded. Load it with expand=True, or call "
    "shardrec.config.expand.": "FeatureConfig.shared_names",
}


def _by_field(kind: Kind, reasons: dict[str, str]) -> dict[str, Verdict]:
    verdicts = {}
    for text, names in reasons.items():
        message = ""
        for name in names.split():
            owner, _, field = name.rpartition(".")
            message = owner or message
            verdicts[f"{message}.{field}"] = Verdict(kind, text)
    return verdicts


# Keyed by "Message.field".
VERDICTS = _by_field(NO_EFFECT, _NO_EFFECT) | _by_field(UNSUPPORTED, _UNSUPPORTED)


def always_unsupported(message: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """The path and the reason of each set field that no model could honour."""
    for field, value in message.ListFields():
        verdict = VERDICTS.get(field.full_name.removeprefix("shardrec."))
        if verdict and verdict.kind == UNSUPPORTED and value != field.default_value:
            yield path + field.name, verdict.text
        elif field.message_type and field.message_type.file.package == "shardrec":
            for index, child in enumerate(value if field.is_repeated else [value]):
                place = f"[{index}]" * field.is_repeated
                yield from always_unsupported(child, f"{path}{field.name}{place}.")
