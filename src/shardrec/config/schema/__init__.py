"""The config's messages. docs/development.md says what to regenerate after a change."""

from shardrec.config.schema.data_pb2 import DatasetConfig
from shardrec.config.schema.features_pb2 import (
    FeatureConfig,
    FeatureConfigV2,
    FeatureGroupConfig,
    Initializer,
    WideOrDeep,
)
from shardrec.config.schema.layers_pb2 import DNN, MLP
from shardrec.config.schema.losses_pb2 import Loss, LossType
from shardrec.config.schema.metrics_pb2 import EvalConfig, EvalMetrics
from shardrec.config.schema.models_pb2 import EasyRecModel
from shardrec.config.schema.pipeline_pb2 import EasyRecConfig
from shardrec.config.schema.training_pb2 import (
    ExportConfig,
    LearningRate,
    Optimizer,
    ShardingRules,
    TrainConfig,
)

__all__ = [
    "DNN",
    "MLP",
    "DatasetConfig",
    "EasyRecConfig",
    "EasyRecModel",
    "EvalConfig",
    "EvalMetrics",
    "ExportConfig",
    "FeatureConfig",
    "FeatureConfigV2",
    "FeatureGroupConfig",
    "Initializer",
    "LearningRate",
    "Loss",
    "LossType",
    "Optimizer",
    "ShardingRules",
    "TrainConfig",
    "WideOrDeep",
]
