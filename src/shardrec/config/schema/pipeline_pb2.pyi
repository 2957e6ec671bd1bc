from shardrec.config.schema import data_pb2 as _data_pb2
from shardrec.config.schema import features_pb2 as _features_pb2
from shardrec.config.schema import metrics_pb2 as _metrics_pb2
from shardrec.config.schema import models_pb2 as _models_pb2
from shardrec.config.schema import retrieval_pb2 as _retrieval_pb2
from shardrec.config.schema import training_pb2 as _training_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EasyRecConfig(_message.Message):
    __slots__ = ("train_input_path", "kafka_train_input", "datahub_train_input", "hive_train_input", "binary_train_input", "parquet_train_input", "eval_input_path", "kafka_eval_input", "datahub_eval_input", "hive_eval_input", "binary_eval_input", "parquet_eval_input", "model_dir", "train_config", "eval_config", "data_config", "feature_configs", "feature_config", "model_config", "export_config", "fg_json_path", "retrieval")
    TRAIN_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    KAFKA_TRAIN_INPUT_FIELD_NUMBER: _ClassVar[int]
    DATAHUB_TRAIN_INPUT_FIELD_NUMBER: _ClassVar[int]
    HIVE_TRAIN_INPUT_FIELD_NUMBER: _ClassVar[int]
    BINARY_TRAIN_INPUT_FIELD_NUMBER: _ClassVar[int]
    PARQUET_TRAIN_INPUT_FIELD_NUMBER: _ClassVar[int]
    EVAL_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    KAFKA_EVAL_INPUT_FIELD_NUMBER: _ClassVar[int]
    DATAHUB_EVAL_INPUT_FIELD_NUMBER: _ClassVar[int]
    HIVE_EVAL_INPUT_FIELD_NUMBER: _ClassVar[int]
    BINARY_EVAL_INPUT_FIELD_NUMBER: _ClassVar[int]
    PARQUET_EVAL_INPUT_FIELD_NUMBER: _ClassVar[int]
    MODEL_DIR_FIELD_NUMBER: _ClassVar[int]
    TRAIN_CONFIG_FIELD_NUMBER: _ClassVar[int]
    EVAL_CONFIG_FIELD_NUMBER: _ClassVar[int]
    DATA_CONFIG_FIELD_NUMBER: _ClassVar[int]
    FEATURE_CONFIGS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_CONFIG_FIELD_NUMBER: _ClassVar[int]
    MODEL_CONFIG_FIELD_NUMBER: _ClassVar[int]
    EXPORT_CONFIG_FIELD_NUMBER: _ClassVar[int]
    FG_JSON_PATH_FIELD_NUMBER: _ClassVar[int]
    RETRIEVAL_FIELD_NUMBER: _ClassVar[int]
    train_input_path: str
    kafka_train_input: _data_pb2.KafkaServer
    datahub_train_input: _data_pb2.DatahubServer
    hive_train_input: _data_pb2.HiveConfig
    binary_train_input: _data_pb2.BinaryDataInput
    parquet_train_input: str
    eval_input_path: str
    kafka_eval_input: _data_pb2.KafkaServer
    datahub_eval_input: _data_pb2.DatahubServer
    hive_eval_input: _data_pb2.HiveConfig
    binary_eval_input: _data_pb2.BinaryDataInput
    parquet_eval_input: str
    model_dir: str
    train_config: _training_pb2.TrainConfig
    eval_config: _metrics_pb2.EvalConfig
    data_config: _data_pb2.DatasetConfig
    feature_configs: _containers.RepeatedCompositeFieldContainer[_features_pb2.FeatureConfig]
    feature_config: _features_pb2.FeatureConfigV2
    model_config: _models_pb2.EasyRecModel
    export_config: _training_pb2.ExportConfig
    fg_json_path: str
    retrieval: _retrieval_pb2.RetrievalConfig
    def __init__(self, train_input_path: _Optional[str] = ..., kafka_train_input: _Optional[_Union[_data_pb2.KafkaServer, _Mapping]] = ..., datahub_train_input: _Optional[_Union[_data_pb2.DatahubServer, _Mapping]] = ..., hive_train_input: _Optional[_Union[_data_pb2.HiveConfig, _Mapping]] = ..., binary_train_input: _Optional[_Union[_data_pb2.BinaryDataInput, _Mapping]] = ..., parquet_train_input: _Optional[str] = ..., eval_input_path: _Optional[str] = ..., kafka_eval_input: _Optional[_Union[_data_pb2.KafkaServer, _Mapping]] = ..., datahub_eval_input: _Optional[_Union[_data_pb2.DatahubServer, _Mapping]] = ..., hive_eval_input: _Optional[_Union[_data_pb2.HiveConfig, _Mapping]] = ..., binary_eval_input: _Optional[_Union[_data_pb2.BinaryDataInput, _Mapping]] = ..., parquet_eval_input: _Optional[str] = ..., model_dir: _Optional[str] = ..., train_config: _Optional[_Union[_training_pb2.TrainConfig, _Mapping]] = ..., eval_config: _Optional[_Union[_metrics_pb2.EvalConfig, _Mapping]] = ..., data_config: _Optional[_Union[_data_pb2.DatasetConfig, _Mapping]] = ..., feature_configs: _Optional[_Iterable[_Union[_features_pb2.FeatureConfig, _Mapping]]] = ..., feature_config: _Optional[_Union[_features_pb2.FeatureConfigV2, _Mapping]] = ..., model_config: _Optional[_Union[_models_pb2.EasyRecModel, _Mapping]] = ..., export_config: _Optional[_Union[_training_pb2.ExportConfig, _Mapping]] = ..., fg_json_path: _Optional[str] = ..., retrieval: _Optional[_Union[_retrieval_pb2.RetrievalConfig, _Mapping]] = ...) -> None: ...
