from shardrec.config.schema import features_pb2 as _features_pb2
from shardrec.config.schema import layers_pb2 as _layers_pb2
from shardrec.config.schema import losses_pb2 as _losses_pb2
from shardrec.config.schema import metrics_pb2 as _metrics_pb2
from shardrec.config.schema import retrieval_pb2 as _retrieval_pb2
from shardrec.config.schema import sequential_pb2 as _sequential_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Similarity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COSINE: _ClassVar[Similarity]
    INNER_PRODUCT: _ClassVar[Similarity]
    EUCLID: _ClassVar[Similarity]
COSINE: Similarity
INNER_PRODUCT: Similarity
EUCLID: Similarity

class EasyRecModel(_message.Message):
    __slots__ = ("model_class", "model_name", "feature_groups", "model_params", "dummy", "wide_and_deep", "deepfm", "multi_tower", "fm", "dcn", "autoint", "dlrm", "cmbf", "uniter", "multi_tower_recall", "dssm", "mind", "dropoutnet", "metric_learning", "pdn", "dssm_senet", "dat", "mmoe", "esmm", "dbmtl", "simple_multi_task", "ple", "rocket_launching", "custom_model", "wals", "sasrec", "seq_att_groups", "embedding_regularization", "loss_type", "num_class", "ev_params", "kd", "restore_filters", "variational_dropout", "losses", "loss_weight_strategy", "backbone", "label_name", "table_dir", "negative_downsampling_rate")
    class LossWeightStrategy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        Fixed: _ClassVar[EasyRecModel.LossWeightStrategy]
        Uncertainty: _ClassVar[EasyRecModel.LossWeightStrategy]
        Random: _ClassVar[EasyRecModel.LossWeightStrategy]
    Fixed: EasyRecModel.LossWeightStrategy
    Uncertainty: EasyRecModel.LossWeightStrategy
    Random: EasyRecModel.LossWeightStrategy
    MODEL_CLASS_FIELD_NUMBER: _ClassVar[int]
    MODEL_NAME_FIELD_NUMBER: _ClassVar[int]
    FEATURE_GROUPS_FIELD_NUMBER: _ClassVar[int]
    MODEL_PARAMS_FIELD_NUMBER: _ClassVar[int]
    DUMMY_FIELD_NUMBER: _ClassVar[int]
    WIDE_AND_DEEP_FIELD_NUMBER: _ClassVar[int]
    DEEPFM_FIELD_NUMBER: _ClassVar[int]
    MULTI_TOWER_FIELD_NUMBER: _ClassVar[int]
    FM_FIELD_NUMBER: _ClassVar[int]
    DCN_FIELD_NUMBER: _ClassVar[int]
    AUTOINT_FIELD_NUMBER: _ClassVar[int]
    DLRM_FIELD_NUMBER: _ClassVar[int]
    CMBF_FIELD_NUMBER: _ClassVar[int]
    UNITER_FIELD_NUMBER: _ClassVar[int]
    MULTI_TOWER_RECALL_FIELD_NUMBER: _ClassVar[int]
    DSSM_FIELD_NUMBER: _ClassVar[int]
    MIND_FIELD_NUMBER: _ClassVar[int]
    DROPOUTNET_FIELD_NUMBER: _ClassVar[int]
    METRIC_LEARNING_FIELD_NUMBER: _ClassVar[int]
    PDN_FIELD_NUMBER: _ClassVar[int]
    DSSM_SENET_FIELD_NUMBER: _ClassVar[int]
    DAT_FIELD_NUMBER: _ClassVar[int]
    MMOE_FIELD_NUMBER: _ClassVar[int]
    ESMM_FIELD_NUMBER: _ClassVar[int]
    DBMTL_FIELD_NUMBER: _ClassVar[int]
    SIMPLE_MULTI_TASK_FIELD_NUMBER: _ClassVar[int]
    PLE_FIELD_NUMBER: _ClassVar[int]
    ROCKET_LAUNCHING_FIELD_NUMBER: _ClassVar[int]
    CUSTOM_MODEL_FIELD_NUMBER: _ClassVar[int]
    WALS_FIELD_NUMBER: _ClassVar[int]
    SASREC_FIELD_NUMBER: _ClassVar[int]
    SEQ_ATT_GROUPS_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    LOSS_TYPE_FIELD_NUMBER: _ClassVar[int]
    NUM_CLASS_FIELD_NUMBER: _ClassVar[int]
    EV_PARAMS_FIELD_NUMBER: _ClassVar[int]
    KD_FIELD_NUMBER: _ClassVar[int]
    RESTORE_FILTERS_FIELD_NUMBER: _ClassVar[int]
    VARIATIONAL_DROPOUT_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    LOSS_WEIGHT_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    BACKBONE_FIELD_NUMBER: _ClassVar[int]
    LABEL_NAME_FIELD_NUMBER: _ClassVar[int]
    TABLE_DIR_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_DOWNSAMPLING_RATE_FIELD_NUMBER: _ClassVar[int]
    model_class: str
    model_name: str
    feature_groups: _containers.RepeatedCompositeFieldContainer[_features_pb2.FeatureGroupConfig]
    model_params: ModelParams
    dummy: DummyModel
    wide_and_deep: WideAndDeep
    deepfm: DeepFM
    multi_tower: MultiTower
    fm: _layers_pb2.FM
    dcn: DCN
    autoint: AutoInt
    dlrm: DLRM
    cmbf: CMBF
    uniter: Uniter
    multi_tower_recall: MultiTowerRecall
    dssm: DSSM
    mind: MIND
    dropoutnet: DropoutNet
    metric_learning: CoMetricLearningI2I
    pdn: PDN
    dssm_senet: DSSM_SENet
    dat: DAT
    mmoe: MMoE
    esmm: ESMM
    dbmtl: DBMTL
    simple_multi_task: SimpleMultiTask
    ple: PLE
    rocket_launching: RocketLaunching
    custom_model: CustomModel
    wals: _retrieval_pb2.WALS
    sasrec: _sequential_pb2.SASRec
    seq_att_groups: _containers.RepeatedCompositeFieldContainer[_features_pb2.SeqAttGroupConfig]
    embedding_regularization: float
    loss_type: _losses_pb2.LossType
    num_class: int
    ev_params: _features_pb2.EVParams
    kd: _containers.RepeatedCompositeFieldContainer[_losses_pb2.KD]
    restore_filters: _containers.RepeatedScalarFieldContainer[str]
    variational_dropout: VariationalDropoutLayer
    losses: _containers.RepeatedCompositeFieldContainer[_losses_pb2.Loss]
    loss_weight_strategy: EasyRecModel.LossWeightStrategy
    backbone: _layers_pb2.BackboneTower
    label_name: str
    table_dir: str
    negative_downsampling_rate: float
    def __init__(self, model_class: _Optional[str] = ..., model_name: _Optional[str] = ..., feature_groups: _Optional[_Iterable[_Union[_features_pb2.FeatureGroupConfig, _Mapping]]] = ..., model_params: _Optional[_Union[ModelParams, _Mapping]] = ..., dummy: _Optional[_Union[DummyModel, _Mapping]] = ..., wide_and_deep: _Optional[_Union[WideAndDeep, _Mapping]] = ..., deepfm: _Optional[_Union[DeepFM, _Mapping]] = ..., multi_tower: _Optional[_Union[MultiTower, _Mapping]] = ..., fm: _Optional[_Union[_layers_pb2.FM, _Mapping]] = ..., dcn: _Optional[_Union[DCN, _Mapping]] = ..., autoint: _Optional[_Union[AutoInt, _Mapping]] = ..., dlrm: _Optional[_Union[DLRM, _Mapping]] = ..., cmbf: _Optional[_Union[CMBF, _Mapping]] = ..., uniter: _Optional[_Union[Uniter, _Mapping]] = ..., multi_tower_recall: _Optional[_Union[MultiTowerRecall, _Mapping]] = ..., dssm: _Optional[_Union[DSSM, _Mapping]] = ..., mind: _Optional[_Union[MIND, _Mapping]] = ..., dropoutnet: _Optional[_Union[DropoutNet, _Mapping]] = ..., metric_learning: _Optional[_Union[CoMetricLearningI2I, _Mapping]] = ..., pdn: _Optional[_Union[PDN, _Mapping]] = ..., dssm_senet: _Optional[_Union[DSSM_SENet, _Mapping]] = ..., dat: _Optional[_Union[DAT, _Mapping]] = ..., mmoe: _Optional[_Union[MMoE, _Mapping]] = ..., esmm: _Optional[_Union[ESMM, _Mapping]] = ..., dbmtl: _Optional[_Union[DBMTL, _Mapping]] = ..., simple_multi_task: _Optional[_Union[SimpleMultiTask, _Mapping]] = ..., ple: _Optional[_Union[PLE, _Mapping]] = ..., rocket_launching: _Optional[_Union[RocketLaunching, _Mapping]] = ..., custom_model: _Optional[_Union[CustomModel, _Mapping]] = ..., wals: _Optional[_Union[_retrieval_pb2.WALS, _Mapping]] = ..., sasrec: _Optional[_Union[_sequential_pb2.SASRec, _Mapping]] = ..., seq_att_groups: _Optional[_Iterable[_Union[_features_pb2.SeqAttGroupConfig, _Mapping]]] = ..., embedding_regularization: _Optional[float] = ..., loss_type: _Optional[_Union[_losses_pb2.LossType, str]] = ..., num_class: _Optional[int] = ..., ev_params: _Optional[_Union[_features_pb2.EVParams, _Mapping]] = ..., kd: _Optional[_Iterable[_Union[_losses_pb2.KD, _Mapping]]] = ..., restore_filters: _Optional[_Iterable[str]] = ..., variational_dropout: _Optional[_Union[VariationalDropoutLayer, _Mapping]] = ..., losses: _Optional[_Iterable[_Union[_losses_pb2.Loss, _Mapping]]] = ..., loss_weight_strategy: _Optional[_Union[EasyRecModel.LossWeightStrategy, str]] = ..., backbone: _Optional[_Union[_layers_pb2.BackboneTower, _Mapping]] = ..., label_name: _Optional[str] = ..., table_dir: _Optional[str] = ..., negative_downsampling_rate: _Optional[float] = ...) -> None: ...

class ModelParams(_message.Message):
    __slots__ = ("l2_regularization", "outputs", "task_towers", "user_tower_idx_in_output", "item_tower_idx_in_output", "simi_func", "temperature", "scale_simi")
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    TASK_TOWERS_FIELD_NUMBER: _ClassVar[int]
    USER_TOWER_IDX_IN_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ITEM_TOWER_IDX_IN_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    SIMI_FUNC_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    SCALE_SIMI_FIELD_NUMBER: _ClassVar[int]
    l2_regularization: float
    outputs: _containers.RepeatedScalarFieldContainer[str]
    task_towers: _containers.RepeatedCompositeFieldContainer[BayesTaskTower]
    user_tower_idx_in_output: int
    item_tower_idx_in_output: int
    simi_func: Similarity
    temperature: float
    scale_simi: bool
    def __init__(self, l2_regularization: _Optional[float] = ..., outputs: _Optional[_Iterable[str]] = ..., task_towers: _Optional[_Iterable[_Union[BayesTaskTower, _Mapping]]] = ..., user_tower_idx_in_output: _Optional[int] = ..., item_tower_idx_in_output: _Optional[int] = ..., simi_func: _Optional[_Union[Similarity, str]] = ..., temperature: _Optional[float] = ..., scale_simi: _Optional[bool] = ...) -> None: ...

class DummyModel(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WideAndDeep(_message.Message):
    __slots__ = ("wide_output_dim", "dnn", "final_dnn", "l2_regularization")
    WIDE_OUTPUT_DIM_FIELD_NUMBER: _ClassVar[int]
    DNN_FIELD_NUMBER: _ClassVar[int]
    FINAL_DNN_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    wide_output_dim: int
    dnn: _layers_pb2.DNN
    final_dnn: _layers_pb2.DNN
    l2_regularization: float
    def __init__(self, wide_output_dim: _Optional[int] = ..., dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., final_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class DeepFM(_message.Message):
    __slots__ = ("dnn", "final_dnn", "wide_output_dim", "wide_regularization", "dense_regularization", "l2_regularization")
    DNN_FIELD_NUMBER: _ClassVar[int]
    FINAL_DNN_FIELD_NUMBER: _ClassVar[int]
    WIDE_OUTPUT_DIM_FIELD_NUMBER: _ClassVar[int]
    WIDE_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    DENSE_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    dnn: _layers_pb2.DNN
    final_dnn: _layers_pb2.DNN
    wide_output_dim: int
    wide_regularization: float
    dense_regularization: float
    l2_regularization: float
    def __init__(self, dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., final_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., wide_output_dim: _Optional[int] = ..., wide_regularization: _Optional[float] = ..., dense_regularization: _Optional[float] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class MultiTower(_message.Message):
    __slots__ = ("towers", "final_dnn", "l2_regularization", "din_towers", "bst_towers")
    TOWERS_FIELD_NUMBER: _ClassVar[int]
    FINAL_DNN_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    DIN_TOWERS_FIELD_NUMBER: _ClassVar[int]
    BST_TOWERS_FIELD_NUMBER: _ClassVar[int]
    towers: _containers.RepeatedCompositeFieldContainer[Tower]
    final_dnn: _layers_pb2.DNN
    l2_regularization: float
    din_towers: _containers.RepeatedCompositeFieldContainer[DINTower]
    bst_towers: _containers.RepeatedCompositeFieldContainer[BSTTower]
    def __init__(self, towers: _Optional[_Iterable[_Union[Tower, _Mapping]]] = ..., final_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., l2_regularization: _Optional[float] = ..., din_towers: _Optional[_Iterable[_Union[DINTower, _Mapping]]] = ..., bst_towers: _Optional[_Iterable[_Union[BSTTower, _Mapping]]] = ...) -> None: ...

class DCN(_message.Message):
    __slots__ = ("deep_tower", "cross_tower", "final_dnn", "l2_regularization")
    DEEP_TOWER_FIELD_NUMBER: _ClassVar[int]
    CROSS_TOWER_FIELD_NUMBER: _ClassVar[int]
    FINAL_DNN_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    deep_tower: Tower
    cross_tower: CrossTower
    final_dnn: _layers_pb2.DNN
    l2_regularization: float
    def __init__(self, deep_tower: _Optional[_Union[Tower, _Mapping]] = ..., cross_tower: _Optional[_Union[CrossTower, _Mapping]] = ..., final_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class AutoInt(_message.Message):
    __slots__ = ("multi_head_num", "multi_head_size", "interacting_layer_num", "l2_regularization")
    MULTI_HEAD_NUM_FIELD_NUMBER: _ClassVar[int]
    MULTI_HEAD_SIZE_FIELD_NUMBER: _ClassVar[int]
    INTERACTING_LAYER_NUM_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    multi_head_num: int
    multi_head_size: int
    interacting_layer_num: int
    l2_regularization: float
    def __init__(self, multi_head_num: _Optional[int] = ..., multi_head_size: _Optional[int] = ..., interacting_layer_num: _Optional[int] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class DLRM(_message.Message):
    __slots__ = ("top_dnn", "bot_dnn", "arch_interaction_op", "arch_interaction_itself", "arch_with_dense_feature", "l2_regularization")
    TOP_DNN_FIELD_NUMBER: _ClassVar[int]
    BOT_DNN_FIELD_NUMBER: _ClassVar[int]
    ARCH_INTERACTION_OP_FIELD_NUMBER: _ClassVar[int]
    ARCH_INTERACTION_ITSELF_FIELD_NUMBER: _ClassVar[int]
    ARCH_WITH_DENSE_FEATURE_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    top_dnn: _layers_pb2.DNN
    bot_dnn: _layers_pb2.DNN
    arch_interaction_op: str
    arch_interaction_itself: bool
    arch_with_dense_feature: bool
    l2_regularization: float
    def __init__(self, top_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., bot_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., arch_interaction_op: _Optional[str] = ..., arch_interaction_itself: _Optional[bool] = ..., arch_with_dense_feature: _Optional[bool] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class CMBF(_message.Message):
    __slots__ = ("config", "final_dnn")
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    FINAL_DNN_FIELD_NUMBER: _ClassVar[int]
    config: CMBFTower
    final_dnn: _layers_pb2.DNN
    def __init__(self, config: _Optional[_Union[CMBFTower, _Mapping]] = ..., final_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class Uniter(_message.Message):
    __slots__ = ("config", "final_dnn")
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    FINAL_DNN_FIELD_NUMBER: _ClassVar[int]
    config: UniterTower
    final_dnn: _layers_pb2.DNN
    def __init__(self, config: _Optional[_Union[UniterTower, _Mapping]] = ..., final_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class MultiTowerRecall(_message.Message):
    __slots__ = ("user_tower", "item_tower", "l2_regularization", "final_dnn", "ignore_in_batch_neg_sam")
    USER_TOWER_FIELD_NUMBER: _ClassVar[int]
    ITEM_TOWER_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    FINAL_DNN_FIELD_NUMBER: _ClassVar[int]
    IGNORE_IN_BATCH_NEG_SAM_FIELD_NUMBER: _ClassVar[int]
    user_tower: RecallTower
    item_tower: RecallTower
    l2_regularization: float
    final_dnn: _layers_pb2.DNN
    ignore_in_batch_neg_sam: bool
    def __init__(self, user_tower: _Optional[_Union[RecallTower, _Mapping]] = ..., item_tower: _Optional[_Union[RecallTower, _Mapping]] = ..., l2_regularization: _Optional[float] = ..., final_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., ignore_in_batch_neg_sam: _Optional[bool] = ...) -> None: ...

class DSSM(_message.Message):
    __slots__ = ("user_tower", "item_tower", "l2_regularization", "simi_func", "scale_simi", "item_id", "ignore_in_batch_neg_sam", "temperature")
    USER_TOWER_FIELD_NUMBER: _ClassVar[int]
    ITEM_TOWER_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    SIMI_FUNC_FIELD_NUMBER: _ClassVar[int]
    SCALE_SIMI_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    IGNORE_IN_BATCH_NEG_SAM_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    user_tower: DSSMTower
    item_tower: DSSMTower
    l2_regularization: float
    simi_func: Similarity
    scale_simi: bool
    item_id: str
    ignore_in_batch_neg_sam: bool
    temperature: float
    def __init__(self, user_tower: _Optional[_Union[DSSMTower, _Mapping]] = ..., item_tower: _Optional[_Union[DSSMTower, _Mapping]] = ..., l2_regularization: _Optional[float] = ..., simi_func: _Optional[_Union[Similarity, str]] = ..., scale_simi: _Optional[bool] = ..., item_id: _Optional[str] = ..., ignore_in_batch_neg_sam: _Optional[bool] = ..., temperature: _Optional[float] = ...) -> None: ...

class MIND(_message.Message):
    __slots__ = ("pre_capsule_dnn", "user_dnn", "concat_dnn", "user_seq_combine", "item_dnn", "capsule_config", "simi_pow", "simi_func", "scale_simi", "l2_regularization", "time_id_fea", "item_id", "ignore_in_batch_neg_sam", "max_interests_simi")
    class UserSeqCombineMethod(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        CONCAT: _ClassVar[MIND.UserSeqCombineMethod]
        SUM: _ClassVar[MIND.UserSeqCombineMethod]
    CONCAT: MIND.UserSeqCombineMethod
    SUM: MIND.UserSeqCombineMethod
    PRE_CAPSULE_DNN_FIELD_NUMBER: _ClassVar[int]
    USER_DNN_FIELD_NUMBER: _ClassVar[int]
    CONCAT_DNN_FIELD_NUMBER: _ClassVar[int]
    USER_SEQ_COMBINE_FIELD_NUMBER: _ClassVar[int]
    ITEM_DNN_FIELD_NUMBER: _ClassVar[int]
    CAPSULE_CONFIG_FIELD_NUMBER: _ClassVar[int]
    SIMI_POW_FIELD_NUMBER: _ClassVar[int]
    SIMI_FUNC_FIELD_NUMBER: _ClassVar[int]
    SCALE_SIMI_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    TIME_ID_FEA_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    IGNORE_IN_BATCH_NEG_SAM_FIELD_NUMBER: _ClassVar[int]
    MAX_INTERESTS_SIMI_FIELD_NUMBER: _ClassVar[int]
    pre_capsule_dnn: _layers_pb2.DNN
    user_dnn: _layers_pb2.DNN
    concat_dnn: _layers_pb2.DNN
    user_seq_combine: MIND.UserSeqCombineMethod
    item_dnn: _layers_pb2.DNN
    capsule_config: Capsule
    simi_pow: float
    simi_func: Similarity
    scale_simi: bool
    l2_regularization: float
    time_id_fea: str
    item_id: str
    ignore_in_batch_neg_sam: bool
    max_interests_simi: float
    def __init__(self, pre_capsule_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., user_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., concat_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., user_seq_combine: _Optional[_Union[MIND.UserSeqCombineMethod, str]] = ..., item_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., capsule_config: _Optional[_Union[Capsule, _Mapping]] = ..., simi_pow: _Optional[float] = ..., simi_func: _Optional[_Union[Similarity, str]] = ..., scale_simi: _Optional[bool] = ..., l2_regularization: _Optional[float] = ..., time_id_fea: _Optional[str] = ..., item_id: _Optional[str] = ..., ignore_in_batch_neg_sam: _Optional[bool] = ..., max_interests_simi: _Optional[float] = ...) -> None: ...

class DropoutNet(_message.Message):
    __slots__ = ("user_content", "user_preference", "item_content", "item_preference", "user_tower", "item_tower", "l2_regularization", "user_dropout_rate", "item_dropout_rate", "softmax_loss")
    USER_CONTENT_FIELD_NUMBER: _ClassVar[int]
    USER_PREFERENCE_FIELD_NUMBER: _ClassVar[int]
    ITEM_CONTENT_FIELD_NUMBER: _ClassVar[int]
    ITEM_PREFERENCE_FIELD_NUMBER: _ClassVar[int]
    USER_TOWER_FIELD_NUMBER: _ClassVar[int]
    ITEM_TOWER_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    USER_DROPOUT_RATE_FIELD_NUMBER: _ClassVar[int]
    ITEM_DROPOUT_RATE_FIELD_NUMBER: _ClassVar[int]
    SOFTMAX_LOSS_FIELD_NUMBER: _ClassVar[int]
    user_content: _layers_pb2.DNN
    user_preference: _layers_pb2.DNN
    item_content: _layers_pb2.DNN
    item_preference: _layers_pb2.DNN
    user_tower: _layers_pb2.DNN
    item_tower: _layers_pb2.DNN
    l2_regularization: float
    user_dropout_rate: float
    item_dropout_rate: float
    softmax_loss: _losses_pb2.SoftmaxCrossEntropyWithNegativeMining
    def __init__(self, user_content: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., user_preference: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., item_content: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., item_preference: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., user_tower: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., item_tower: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., l2_regularization: _Optional[float] = ..., user_dropout_rate: _Optional[float] = ..., item_dropout_rate: _Optional[float] = ..., softmax_loss: _Optional[_Union[_losses_pb2.SoftmaxCrossEntropyWithNegativeMining, _Mapping]] = ...) -> None: ...

class CoMetricLearningI2I(_message.Message):
    __slots__ = ("session_id", "highway", "input", "dnn", "l2_regularization", "output_l2_normalized_emb", "sample_id", "circle_loss", "multi_similarity_loss", "item_id")
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    HIGHWAY_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    DNN_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_L2_NORMALIZED_EMB_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_ID_FIELD_NUMBER: _ClassVar[int]
    CIRCLE_LOSS_FIELD_NUMBER: _ClassVar[int]
    MULTI_SIMILARITY_LOSS_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    highway: _containers.RepeatedCompositeFieldContainer[_layers_pb2.HighWayTower]
    input: str
    dnn: _layers_pb2.DNN
    l2_regularization: float
    output_l2_normalized_emb: bool
    sample_id: str
    circle_loss: _losses_pb2.CircleLoss
    multi_similarity_loss: _losses_pb2.MultiSimilarityLoss
    item_id: str
    def __init__(self, session_id: _Optional[str] = ..., highway: _Optional[_Iterable[_Union[_layers_pb2.HighWayTower, _Mapping]]] = ..., input: _Optional[str] = ..., dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., l2_regularization: _Optional[float] = ..., output_l2_normalized_emb: _Optional[bool] = ..., sample_id: _Optional[str] = ..., circle_loss: _Optional[_Union[_losses_pb2.CircleLoss, _Mapping]] = ..., multi_similarity_loss: _Optional[_Union[_losses_pb2.MultiSimilarityLoss, _Mapping]] = ..., item_id: _Optional[str] = ...) -> None: ...

class PDN(_message.Message):
    __slots__ = ("user_dnn", "item_dnn", "u2i_dnn", "trigger_dnn", "i2i_dnn", "sim_dnn", "direct_user_dnn", "direct_item_dnn", "simi_func", "scale_simi", "bias_dnn", "item_id", "l2_regularization")
    USER_DNN_FIELD_NUMBER: _ClassVar[int]
    ITEM_DNN_FIELD_NUMBER: _ClassVar[int]
    U2I_DNN_FIELD_NUMBER: _ClassVar[int]
    TRIGGER_DNN_FIELD_NUMBER: _ClassVar[int]
    I2I_DNN_FIELD_NUMBER: _ClassVar[int]
    SIM_DNN_FIELD_NUMBER: _ClassVar[int]
    DIRECT_USER_DNN_FIELD_NUMBER: _ClassVar[int]
    DIRECT_ITEM_DNN_FIELD_NUMBER: _ClassVar[int]
    SIMI_FUNC_FIELD_NUMBER: _ClassVar[int]
    SCALE_SIMI_FIELD_NUMBER: _ClassVar[int]
    BIAS_DNN_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    user_dnn: _layers_pb2.DNN
    item_dnn: _layers_pb2.DNN
    u2i_dnn: _layers_pb2.DNN
    trigger_dnn: _layers_pb2.DNN
    i2i_dnn: _layers_pb2.DNN
    sim_dnn: _layers_pb2.DNN
    direct_user_dnn: _layers_pb2.DNN
    direct_item_dnn: _layers_pb2.DNN
    simi_func: Similarity
    scale_simi: bool
    bias_dnn: _layers_pb2.DNN
    item_id: str
    l2_regularization: float
    def __init__(self, user_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., item_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., u2i_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., trigger_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., i2i_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., sim_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., direct_user_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., direct_item_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., simi_func: _Optional[_Union[Similarity, str]] = ..., scale_simi: _Optional[bool] = ..., bias_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., item_id: _Optional[str] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class DSSM_SENet(_message.Message):
    __slots__ = ("user_tower", "item_tower", "l2_regularization", "simi_func", "scale_simi", "item_id", "ignore_in_batch_neg_sam", "temperature")
    USER_TOWER_FIELD_NUMBER: _ClassVar[int]
    ITEM_TOWER_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    SIMI_FUNC_FIELD_NUMBER: _ClassVar[int]
    SCALE_SIMI_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    IGNORE_IN_BATCH_NEG_SAM_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    user_tower: DSSM_SENet_Tower
    item_tower: DSSM_SENet_Tower
    l2_regularization: float
    simi_func: Similarity
    scale_simi: bool
    item_id: str
    ignore_in_batch_neg_sam: bool
    temperature: float
    def __init__(self, user_tower: _Optional[_Union[DSSM_SENet_Tower, _Mapping]] = ..., item_tower: _Optional[_Union[DSSM_SENet_Tower, _Mapping]] = ..., l2_regularization: _Optional[float] = ..., simi_func: _Optional[_Union[Similarity, str]] = ..., scale_simi: _Optional[bool] = ..., item_id: _Optional[str] = ..., ignore_in_batch_neg_sam: _Optional[bool] = ..., temperature: _Optional[float] = ...) -> None: ...

class DAT(_message.Message):
    __slots__ = ("user_tower", "item_tower", "l2_regularization", "simi_func", "ignore_in_batch_neg_sam", "temperature", "amm_i_weight", "amm_u_weight")
    USER_TOWER_FIELD_NUMBER: _ClassVar[int]
    ITEM_TOWER_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    SIMI_FUNC_FIELD_NUMBER: _ClassVar[int]
    IGNORE_IN_BATCH_NEG_SAM_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    AMM_I_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    AMM_U_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    user_tower: DATTower
    item_tower: DATTower
    l2_regularization: float
    simi_func: Similarity
    ignore_in_batch_neg_sam: bool
    temperature: float
    amm_i_weight: float
    amm_u_weight: float
    def __init__(self, user_tower: _Optional[_Union[DATTower, _Mapping]] = ..., item_tower: _Optional[_Union[DATTower, _Mapping]] = ..., l2_regularization: _Optional[float] = ..., simi_func: _Optional[_Union[Similarity, str]] = ..., ignore_in_batch_neg_sam: _Optional[bool] = ..., temperature: _Optional[float] = ..., amm_i_weight: _Optional[float] = ..., amm_u_weight: _Optional[float] = ...) -> None: ...

class MMoE(_message.Message):
    __slots__ = ("experts", "expert_dnn", "num_expert", "task_towers", "l2_regularization")
    EXPERTS_FIELD_NUMBER: _ClassVar[int]
    EXPERT_DNN_FIELD_NUMBER: _ClassVar[int]
    NUM_EXPERT_FIELD_NUMBER: _ClassVar[int]
    TASK_TOWERS_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    experts: _containers.RepeatedCompositeFieldContainer[ExpertTower]
    expert_dnn: _layers_pb2.DNN
    num_expert: int
    task_towers: _containers.RepeatedCompositeFieldContainer[TaskTower]
    l2_regularization: float
    def __init__(self, experts: _Optional[_Iterable[_Union[ExpertTower, _Mapping]]] = ..., expert_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., num_expert: _Optional[int] = ..., task_towers: _Optional[_Iterable[_Union[TaskTower, _Mapping]]] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class ESMM(_message.Message):
    __slots__ = ("groups", "ctr_tower", "cvr_tower", "l2_regularization")
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    CTR_TOWER_FIELD_NUMBER: _ClassVar[int]
    CVR_TOWER_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    groups: _containers.RepeatedCompositeFieldContainer[Tower]
    ctr_tower: TaskTower
    cvr_tower: TaskTower
    l2_regularization: float
    def __init__(self, groups: _Optional[_Iterable[_Union[Tower, _Mapping]]] = ..., ctr_tower: _Optional[_Union[TaskTower, _Mapping]] = ..., cvr_tower: _Optional[_Union[TaskTower, _Mapping]] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class DBMTL(_message.Message):
    __slots__ = ("bottom_cmbf", "bottom_uniter", "bottom_dnn", "expert_dnn", "num_expert", "task_towers", "l2_regularization")
    BOTTOM_CMBF_FIELD_NUMBER: _ClassVar[int]
    BOTTOM_UNITER_FIELD_NUMBER: _ClassVar[int]
    BOTTOM_DNN_FIELD_NUMBER: _ClassVar[int]
    EXPERT_DNN_FIELD_NUMBER: _ClassVar[int]
    NUM_EXPERT_FIELD_NUMBER: _ClassVar[int]
    TASK_TOWERS_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    bottom_cmbf: CMBFTower
    bottom_uniter: UniterTower
    bottom_dnn: _layers_pb2.DNN
    expert_dnn: _layers_pb2.DNN
    num_expert: int
    task_towers: _containers.RepeatedCompositeFieldContainer[BayesTaskTower]
    l2_regularization: float
    def __init__(self, bottom_cmbf: _Optional[_Union[CMBFTower, _Mapping]] = ..., bottom_uniter: _Optional[_Union[UniterTower, _Mapping]] = ..., bottom_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., expert_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., num_expert: _Optional[int] = ..., task_towers: _Optional[_Iterable[_Union[BayesTaskTower, _Mapping]]] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class SimpleMultiTask(_message.Message):
    __slots__ = ("task_towers", "l2_regularization")
    TASK_TOWERS_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    task_towers: _containers.RepeatedCompositeFieldContainer[TaskTower]
    l2_regularization: float
    def __init__(self, task_towers: _Optional[_Iterable[_Union[TaskTower, _Mapping]]] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class PLE(_message.Message):
    __slots__ = ("extraction_networks", "task_towers", "l2_regularization")
    EXTRACTION_NETWORKS_FIELD_NUMBER: _ClassVar[int]
    TASK_TOWERS_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    extraction_networks: _containers.RepeatedCompositeFieldContainer[ExtractionNetwork]
    task_towers: _containers.RepeatedCompositeFieldContainer[TaskTower]
    l2_regularization: float
    def __init__(self, extraction_networks: _Optional[_Iterable[_Union[ExtractionNetwork, _Mapping]]] = ..., task_towers: _Optional[_Iterable[_Union[TaskTower, _Mapping]]] = ..., l2_regularization: _Optional[float] = ...) -> None: ...

class RocketLaunching(_message.Message):
    __slots__ = ("share_dnn", "booster_dnn", "light_dnn", "l2_regularization", "feature_based_distillation", "feature_distillation_function")
    SHARE_DNN_FIELD_NUMBER: _ClassVar[int]
    BOOSTER_DNN_FIELD_NUMBER: _ClassVar[int]
    LIGHT_DNN_FIELD_NUMBER: _ClassVar[int]
    L2_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    FEATURE_BASED_DISTILLATION_FIELD_NUMBER: _ClassVar[int]
    FEATURE_DISTILLATION_FUNCTION_FIELD_NUMBER: _ClassVar[int]
    share_dnn: _layers_pb2.DNN
    booster_dnn: _layers_pb2.DNN
    light_dnn: _layers_pb2.DNN
    l2_regularization: float
    feature_based_distillation: bool
    feature_distillation_function: Similarity
    def __init__(self, share_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., booster_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., light_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., l2_regularization: _Optional[float] = ..., feature_based_distillation: _Optional[bool] = ..., feature_distillation_function: _Optional[_Union[Similarity, str]] = ...) -> None: ...

class VariationalDropoutLayer(_message.Message):
    __slots__ = ("regularization_lambda", "embedding_wise_variational_dropout")
    REGULARIZATION_LAMBDA_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_WISE_VARIATIONAL_DROPOUT_FIELD_NUMBER: _ClassVar[int]
    regularization_lambda: float
    embedding_wise_variational_dropout: bool
    def __init__(self, regularization_lambda: _Optional[float] = ..., embedding_wise_variational_dropout: _Optional[bool] = ...) -> None: ...

class CustomModel(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class BayesTaskTower(_message.Message):
    __slots__ = ("tower_name", "label_name", "metrics_set", "loss_type", "num_class", "dnn", "relation_tower_names", "relation_dnn", "weight", "task_space_indicator_label", "in_task_space_weight", "out_task_space_weight", "losses", "use_sample_weight", "task_space_indicator_name", "task_space_indicator_value", "negative_downsampling_rate")
    TOWER_NAME_FIELD_NUMBER: _ClassVar[int]
    LABEL_NAME_FIELD_NUMBER: _ClassVar[int]
    METRICS_SET_FIELD_NUMBER: _ClassVar[int]
    LOSS_TYPE_FIELD_NUMBER: _ClassVar[int]
    NUM_CLASS_FIELD_NUMBER: _ClassVar[int]
    DNN_FIELD_NUMBER: _ClassVar[int]
    RELATION_TOWER_NAMES_FIELD_NUMBER: _ClassVar[int]
    RELATION_DNN_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    TASK_SPACE_INDICATOR_LABEL_FIELD_NUMBER: _ClassVar[int]
    IN_TASK_SPACE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    OUT_TASK_SPACE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    USE_SAMPLE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    TASK_SPACE_INDICATOR_NAME_FIELD_NUMBER: _ClassVar[int]
    TASK_SPACE_INDICATOR_VALUE_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_DOWNSAMPLING_RATE_FIELD_NUMBER: _ClassVar[int]
    tower_name: str
    label_name: str
    metrics_set: _containers.RepeatedCompositeFieldContainer[_metrics_pb2.EvalMetrics]
    loss_type: _losses_pb2.LossType
    num_class: int
    dnn: _layers_pb2.DNN
    relation_tower_names: _containers.RepeatedScalarFieldContainer[str]
    relation_dnn: _layers_pb2.DNN
    weight: float
    task_space_indicator_label: str
    in_task_space_weight: float
    out_task_space_weight: float
    losses: _containers.RepeatedCompositeFieldContainer[_losses_pb2.Loss]
    use_sample_weight: bool
    task_space_indicator_name: str
    task_space_indicator_value: str
    negative_downsampling_rate: float
    def __init__(self, tower_name: _Optional[str] = ..., label_name: _Optional[str] = ..., metrics_set: _Optional[_Iterable[_Union[_metrics_pb2.EvalMetrics, _Mapping]]] = ..., loss_type: _Optional[_Union[_losses_pb2.LossType, str]] = ..., num_class: _Optional[int] = ..., dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., relation_tower_names: _Optional[_Iterable[str]] = ..., relation_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., weight: _Optional[float] = ..., task_space_indicator_label: _Optional[str] = ..., in_task_space_weight: _Optional[float] = ..., out_task_space_weight: _Optional[float] = ..., losses: _Optional[_Iterable[_Union[_losses_pb2.Loss, _Mapping]]] = ..., use_sample_weight: _Optional[bool] = ..., task_space_indicator_name: _Optional[str] = ..., task_space_indicator_value: _Optional[str] = ..., negative_downsampling_rate: _Optional[float] = ...) -> None: ...

class Tower(_message.Message):
    __slots__ = ("input", "dnn")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    DNN_FIELD_NUMBER: _ClassVar[int]
    input: str
    dnn: _layers_pb2.DNN
    def __init__(self, input: _Optional[str] = ..., dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class DINTower(_message.Message):
    __slots__ = ("input", "dnn")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    DNN_FIELD_NUMBER: _ClassVar[int]
    input: str
    dnn: _layers_pb2.DNN
    def __init__(self, input: _Optional[str] = ..., dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class BSTTower(_message.Message):
    __slots__ = ("input", "seq_len", "multi_head_size")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    SEQ_LEN_FIELD_NUMBER: _ClassVar[int]
    MULTI_HEAD_SIZE_FIELD_NUMBER: _ClassVar[int]
    input: str
    seq_len: int
    multi_head_size: int
    def __init__(self, input: _Optional[str] = ..., seq_len: _Optional[int] = ..., multi_head_size: _Optional[int] = ...) -> None: ...

class CrossTower(_message.Message):
    __slots__ = ("input", "cross_num")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    CROSS_NUM_FIELD_NUMBER: _ClassVar[int]
    input: str
    cross_num: int
    def __init__(self, input: _Optional[str] = ..., cross_num: _Optional[int] = ...) -> None: ...

class CMBFTower(_message.Message):
    __slots__ = ("multi_head_num", "image_multi_head_num", "text_multi_head_num", "text_head_size", "image_head_size", "image_feature_patch_num", "image_feature_dim", "image_self_attention_layer_num", "text_self_attention_layer_num", "cross_modal_layer_num", "image_cross_head_size", "text_cross_head_size", "hidden_dropout_prob", "attention_probs_dropout_prob", "use_token_type", "use_position_embeddings", "max_position_embeddings", "text_seq_emb_dropout_prob", "other_feature_dnn")
    MULTI_HEAD_NUM_FIELD_NUMBER: _ClassVar[int]
    IMAGE_MULTI_HEAD_NUM_FIELD_NUMBER: _ClassVar[int]
    TEXT_MULTI_HEAD_NUM_FIELD_NUMBER: _ClassVar[int]
    TEXT_HEAD_SIZE_FIELD_NUMBER: _ClassVar[int]
    IMAGE_HEAD_SIZE_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FEATURE_PATCH_NUM_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FEATURE_DIM_FIELD_NUMBER: _ClassVar[int]
    IMAGE_SELF_ATTENTION_LAYER_NUM_FIELD_NUMBER: _ClassVar[int]
    TEXT_SELF_ATTENTION_LAYER_NUM_FIELD_NUMBER: _ClassVar[int]
    CROSS_MODAL_LAYER_NUM_FIELD_NUMBER: _ClassVar[int]
    IMAGE_CROSS_HEAD_SIZE_FIELD_NUMBER: _ClassVar[int]
    TEXT_CROSS_HEAD_SIZE_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_DROPOUT_PROB_FIELD_NUMBER: _ClassVar[int]
    ATTENTION_PROBS_DROPOUT_PROB_FIELD_NUMBER: _ClassVar[int]
    USE_TOKEN_TYPE_FIELD_NUMBER: _ClassVar[int]
    USE_POSITION_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    MAX_POSITION_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    TEXT_SEQ_EMB_DROPOUT_PROB_FIELD_NUMBER: _ClassVar[int]
    OTHER_FEATURE_DNN_FIELD_NUMBER: _ClassVar[int]
    multi_head_num: int
    image_multi_head_num: int
    text_multi_head_num: int
    text_head_size: int
    image_head_size: int
    image_feature_patch_num: int
    image_feature_dim: int
    image_self_attention_layer_num: int
    text_self_attention_layer_num: int
    cross_modal_layer_num: int
    image_cross_head_size: int
    text_cross_head_size: int
    hidden_dropout_prob: float
    attention_probs_dropout_prob: float
    use_token_type: bool
    use_position_embeddings: bool
    max_position_embeddings: int
    text_seq_emb_dropout_prob: float
    other_feature_dnn: _layers_pb2.DNN
    def __init__(self, multi_head_num: _Optional[int] = ..., image_multi_head_num: _Optional[int] = ..., text_multi_head_num: _Optional[int] = ..., text_head_size: _Optional[int] = ..., image_head_size: _Optional[int] = ..., image_feature_patch_num: _Optional[int] = ..., image_feature_dim: _Optional[int] = ..., image_self_attention_layer_num: _Optional[int] = ..., text_self_attention_layer_num: _Optional[int] = ..., cross_modal_layer_num: _Optional[int] = ..., image_cross_head_size: _Optional[int] = ..., text_cross_head_size: _Optional[int] = ..., hidden_dropout_prob: _Optional[float] = ..., attention_probs_dropout_prob: _Optional[float] = ..., use_token_type: _Optional[bool] = ..., use_position_embeddings: _Optional[bool] = ..., max_position_embeddings: _Optional[int] = ..., text_seq_emb_dropout_prob: _Optional[float] = ..., other_feature_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class UniterTower(_message.Message):
    __slots__ = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "hidden_act", "hidden_dropout_prob", "attention_probs_dropout_prob", "max_position_embeddings", "use_position_embeddings", "initializer_range", "other_feature_dnn")
    HIDDEN_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_HIDDEN_LAYERS_FIELD_NUMBER: _ClassVar[int]
    NUM_ATTENTION_HEADS_FIELD_NUMBER: _ClassVar[int]
    INTERMEDIATE_SIZE_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_ACT_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_DROPOUT_PROB_FIELD_NUMBER: _ClassVar[int]
    ATTENTION_PROBS_DROPOUT_PROB_FIELD_NUMBER: _ClassVar[int]
    MAX_POSITION_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    USE_POSITION_EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    INITIALIZER_RANGE_FIELD_NUMBER: _ClassVar[int]
    OTHER_FEATURE_DNN_FIELD_NUMBER: _ClassVar[int]
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    hidden_act: str
    hidden_dropout_prob: float
    attention_probs_dropout_prob: float
    max_position_embeddings: int
    use_position_embeddings: bool
    initializer_range: float
    other_feature_dnn: _layers_pb2.DNN
    def __init__(self, hidden_size: _Optional[int] = ..., num_hidden_layers: _Optional[int] = ..., num_attention_heads: _Optional[int] = ..., intermediate_size: _Optional[int] = ..., hidden_act: _Optional[str] = ..., hidden_dropout_prob: _Optional[float] = ..., attention_probs_dropout_prob: _Optional[float] = ..., max_position_embeddings: _Optional[int] = ..., use_position_embeddings: _Optional[bool] = ..., initializer_range: _Optional[float] = ..., other_feature_dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class RecallTower(_message.Message):
    __slots__ = ("dnn",)
    DNN_FIELD_NUMBER: _ClassVar[int]
    dnn: _layers_pb2.DNN
    def __init__(self, dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class DSSMTower(_message.Message):
    __slots__ = ("id", "dnn")
    ID_FIELD_NUMBER: _ClassVar[int]
    DNN_FIELD_NUMBER: _ClassVar[int]
    id: str
    dnn: _layers_pb2.DNN
    def __init__(self, id: _Optional[str] = ..., dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class Capsule(_message.Message):
    __slots__ = ("max_k", "max_seq_len", "high_dim", "num_iters", "routing_logits_scale", "routing_logits_stddev", "squash_pow", "scale_ratio", "const_caps_num")
    MAX_K_FIELD_NUMBER: _ClassVar[int]
    MAX_SEQ_LEN_FIELD_NUMBER: _ClassVar[int]
    HIGH_DIM_FIELD_NUMBER: _ClassVar[int]
    NUM_ITERS_FIELD_NUMBER: _ClassVar[int]
    ROUTING_LOGITS_SCALE_FIELD_NUMBER: _ClassVar[int]
    ROUTING_LOGITS_STDDEV_FIELD_NUMBER: _ClassVar[int]
    SQUASH_POW_FIELD_NUMBER: _ClassVar[int]
    SCALE_RATIO_FIELD_NUMBER: _ClassVar[int]
    CONST_CAPS_NUM_FIELD_NUMBER: _ClassVar[int]
    max_k: int
    max_seq_len: int
    high_dim: int
    num_iters: int
    routing_logits_scale: float
    routing_logits_stddev: float
    squash_pow: float
    scale_ratio: float
    const_caps_num: bool
    def __init__(self, max_k: _Optional[int] = ..., max_seq_len: _Optional[int] = ..., high_dim: _Optional[int] = ..., num_iters: _Optional[int] = ..., routing_logits_scale: _Optional[float] = ..., routing_logits_stddev: _Optional[float] = ..., squash_pow: _Optional[float] = ..., scale_ratio: _Optional[float] = ..., const_caps_num: _Optional[bool] = ...) -> None: ...

class DSSM_SENet_Tower(_message.Message):
    __slots__ = ("id", "senet", "dnn")
    ID_FIELD_NUMBER: _ClassVar[int]
    SENET_FIELD_NUMBER: _ClassVar[int]
    DNN_FIELD_NUMBER: _ClassVar[int]
    id: str
    senet: _layers_pb2.SENet
    dnn: _layers_pb2.DNN
    def __init__(self, id: _Optional[str] = ..., senet: _Optional[_Union[_layers_pb2.SENet, _Mapping]] = ..., dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class DATTower(_message.Message):
    __slots__ = ("id", "dnn")
    ID_FIELD_NUMBER: _ClassVar[int]
    DNN_FIELD_NUMBER: _ClassVar[int]
    id: str
    dnn: _layers_pb2.DNN
    def __init__(self, id: _Optional[str] = ..., dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class ExpertTower(_message.Message):
    __slots__ = ("expert_name", "dnn")
    EXPERT_NAME_FIELD_NUMBER: _ClassVar[int]
    DNN_FIELD_NUMBER: _ClassVar[int]
    expert_name: str
    dnn: _layers_pb2.DNN
    def __init__(self, expert_name: _Optional[str] = ..., dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...

class TaskTower(_message.Message):
    __slots__ = ("tower_name", "label_name", "metrics_set", "loss_type", "num_class", "dnn", "weight", "task_space_indicator_label", "in_task_space_weight", "out_task_space_weight", "losses", "use_sample_weight", "task_space_indicator_name", "task_space_indicator_value", "negative_downsampling_rate")
    TOWER_NAME_FIELD_NUMBER: _ClassVar[int]
    LABEL_NAME_FIELD_NUMBER: _ClassVar[int]
    METRICS_SET_FIELD_NUMBER: _ClassVar[int]
    LOSS_TYPE_FIELD_NUMBER: _ClassVar[int]
    NUM_CLASS_FIELD_NUMBER: _ClassVar[int]
    DNN_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    TASK_SPACE_INDICATOR_LABEL_FIELD_NUMBER: _ClassVar[int]
    IN_TASK_SPACE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    OUT_TASK_SPACE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    LOSSES_FIELD_NUMBER: _ClassVar[int]
    USE_SAMPLE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    TASK_SPACE_INDICATOR_NAME_FIELD_NUMBER: _ClassVar[int]
    TASK_SPACE_INDICATOR_VALUE_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_DOWNSAMPLING_RATE_FIELD_NUMBER: _ClassVar[int]
    tower_name: str
    label_name: str
    metrics_set: _containers.RepeatedCompositeFieldContainer[_metrics_pb2.EvalMetrics]
    loss_type: _losses_pb2.LossType
    num_class: int
    dnn: _layers_pb2.DNN
    weight: float
    task_space_indicator_label: str
    in_task_space_weight: float
    out_task_space_weight: float
    losses: _containers.RepeatedCompositeFieldContainer[_losses_pb2.Loss]
    use_sample_weight: bool
    task_space_indicator_name: str
    task_space_indicator_value: str
    negative_downsampling_rate: float
    def __init__(self, tower_name: _Optional[str] = ..., label_name: _Optional[str] = ..., metrics_set: _Optional[_Iterable[_Union[_metrics_pb2.EvalMetrics, _Mapping]]] = ..., loss_type: _Optional[_Union[_losses_pb2.LossType, str]] = ..., num_class: _Optional[int] = ..., dnn: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., weight: _Optional[float] = ..., task_space_indicator_label: _Optional[str] = ..., in_task_space_weight: _Optional[float] = ..., out_task_space_weight: _Optional[float] = ..., losses: _Optional[_Iterable[_Union[_losses_pb2.Loss, _Mapping]]] = ..., use_sample_weight: _Optional[bool] = ..., task_space_indicator_name: _Optional[str] = ..., task_space_indicator_value: _Optional[str] = ..., negative_downsampling_rate: _Optional[float] = ...) -> None: ...

class ExtractionNetwork(_message.Message):
    __slots__ = ("network_name", "expert_num_per_task", "share_num", "task_expert_net", "share_expert_net")
    NETWORK_NAME_FIELD_NUMBER: _ClassVar[int]
    EXPERT_NUM_PER_TASK_FIELD_NUMBER: _ClassVar[int]
    SHARE_NUM_FIELD_NUMBER: _ClassVar[int]
    TASK_EXPERT_NET_FIELD_NUMBER: _ClassVar[int]
    SHARE_EXPERT_NET_FIELD_NUMBER: _ClassVar[int]
    network_name: str
    expert_num_per_task: int
    share_num: int
    task_expert_net: _layers_pb2.DNN
    share_expert_net: _layers_pb2.DNN
    def __init__(self, network_name: _Optional[str] = ..., expert_num_per_task: _Optional[int] = ..., share_num: _Optional[int] = ..., task_expert_net: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ..., share_expert_net: _Optional[_Union[_layers_pb2.DNN, _Mapping]] = ...) -> None: ...
