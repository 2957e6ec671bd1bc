from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LossType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CLASSIFICATION: _ClassVar[LossType]
    L2_LOSS: _ClassVar[LossType]
    SIGMOID_L2_LOSS: _ClassVar[LossType]
    CROSS_ENTROPY_LOSS: _ClassVar[LossType]
    SOFTMAX_CROSS_ENTROPY: _ClassVar[LossType]
    CIRCLE_LOSS: _ClassVar[LossType]
    MULTI_SIMILARITY_LOSS: _ClassVar[LossType]
    SOFTMAX_CROSS_ENTROPY_WITH_NEGATIVE_MINING: _ClassVar[LossType]
    PAIR_WISE_LOSS: _ClassVar[LossType]
    F1_REWEIGHTED_LOSS: _ClassVar[LossType]
    BINARY_FOCAL_LOSS: _ClassVar[LossType]
    PAIRWISE_FOCAL_LOSS: _ClassVar[LossType]
    PAIRWISE_LOGISTIC_LOSS: _ClassVar[LossType]
    PAIRWISE_HINGE_LOSS: _ClassVar[LossType]
    JRC_LOSS: _ClassVar[LossType]
    ORDER_CALIBRATE_LOSS: _ClassVar[LossType]
    BINARY_CROSS_ENTROPY_LOSS: _ClassVar[LossType]
    KL_DIVERGENCE_LOSS: _ClassVar[LossType]
    LISTWISE_RANK_LOSS: _ClassVar[LossType]
    LISTWISE_DISTILL_LOSS: _ClassVar[LossType]
    ZILN_LOSS: _ClassVar[LossType]
CLASSIFICATION: LossType
L2_LOSS: LossType
SIGMOID_L2_LOSS: LossType
CROSS_ENTROPY_LOSS: LossType
SOFTMAX_CROSS_ENTROPY: LossType
CIRCLE_LOSS: LossType
MULTI_SIMILARITY_LOSS: LossType
SOFTMAX_CROSS_ENTROPY_WITH_NEGATIVE_MINING: LossType
PAIR_WISE_LOSS: LossType
F1_REWEIGHTED_LOSS: LossType
BINARY_FOCAL_LOSS: LossType
PAIRWISE_FOCAL_LOSS: LossType
PAIRWISE_LOGISTIC_LOSS: LossType
PAIRWISE_HINGE_LOSS: LossType
JRC_LOSS: LossType
ORDER_CALIBRATE_LOSS: LossType
BINARY_CROSS_ENTROPY_LOSS: LossType
KL_DIVERGENCE_LOSS: LossType
LISTWISE_RANK_LOSS: LossType
LISTWISE_DISTILL_LOSS: LossType
ZILN_LOSS: LossType

class Loss(_message.Message):
    __slots__ = ("loss_type", "weight", "loss_name", "learn_loss_weight", "f1_reweighted_loss", "softmax_loss", "circle_loss", "multi_simi_loss", "binary_focal_loss", "pairwise_loss", "pairwise_focal_loss", "pairwise_logistic_loss", "jrc_loss", "pairwise_hinge_loss", "listwise_rank_loss", "listwise_distill_loss", "ziln_loss")
    LOSS_TYPE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    LOSS_NAME_FIELD_NUMBER: _ClassVar[int]
    LEARN_LOSS_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    F1_REWEIGHTED_LOSS_FIELD_NUMBER: _ClassVar[int]
    SOFTMAX_LOSS_FIELD_NUMBER: _ClassVar[int]
    CIRCLE_LOSS_FIELD_NUMBER: _ClassVar[int]
    MULTI_SIMI_LOSS_FIELD_NUMBER: _ClassVar[int]
    BINARY_FOCAL_LOSS_FIELD_NUMBER: _ClassVar[int]
    PAIRWISE_LOSS_FIELD_NUMBER: _ClassVar[int]
    PAIRWISE_FOCAL_LOSS_FIELD_NUMBER: _ClassVar[int]
    PAIRWISE_LOGISTIC_LOSS_FIELD_NUMBER: _ClassVar[int]
    JRC_LOSS_FIELD_NUMBER: _ClassVar[int]
    PAIRWISE_HINGE_LOSS_FIELD_NUMBER: _ClassVar[int]
    LISTWISE_RANK_LOSS_FIELD_NUMBER: _ClassVar[int]
    LISTWISE_DISTILL_LOSS_FIELD_NUMBER: _ClassVar[int]
    ZILN_LOSS_FIELD_NUMBER: _ClassVar[int]
    loss_type: LossType
    weight: float
    loss_name: str
    learn_loss_weight: bool
    f1_reweighted_loss: F1ReweighedLoss
    softmax_loss: SoftmaxCrossEntropyWithNegativeMining
    circle_loss: CircleLoss
    multi_simi_loss: MultiSimilarityLoss
    binary_focal_loss: BinaryFocalLoss
    pairwise_loss: PairwiseLoss
    pairwise_focal_loss: PairwiseFocalLoss
    pairwise_logistic_loss: PairwiseLogisticLoss
    jrc_loss: JRCLoss
    pairwise_hinge_loss: PairwiseHingeLoss
    listwise_rank_loss: ListwiseRankLoss
    listwise_distill_loss: ListwiseDistillLoss
    ziln_loss: ZILNLoss
    def __init__(self, loss_type: _Optional[_Union[LossType, str]] = ..., weight: _Optional[float] = ..., loss_name: _Optional[str] = ..., learn_loss_weight: _Optional[bool] = ..., f1_reweighted_loss: _Optional[_Union[F1ReweighedLoss, _Mapping]] = ..., softmax_loss: _Optional[_Union[SoftmaxCrossEntropyWithNegativeMining, _Mapping]] = ..., circle_loss: _Optional[_Union[CircleLoss, _Mapping]] = ..., multi_simi_loss: _Optional[_Union[MultiSimilarityLoss, _Mapping]] = ..., binary_focal_loss: _Optional[_Union[BinaryFocalLoss, _Mapping]] = ..., pairwise_loss: _Optional[_Union[PairwiseLoss, _Mapping]] = ..., pairwise_focal_loss: _Optional[_Union[PairwiseFocalLoss, _Mapping]] = ..., pairwise_logistic_loss: _Optional[_Union[PairwiseLogisticLoss, _Mapping]] = ..., jrc_loss: _Optional[_Union[JRCLoss, _Mapping]] = ..., pairwise_hinge_loss: _Optional[_Union[PairwiseHingeLoss, _Mapping]] = ..., listwise_rank_loss: _Optional[_Union[ListwiseRankLoss, _Mapping]] = ..., listwise_distill_loss: _Optional[_Union[ListwiseDistillLoss, _Mapping]] = ..., ziln_loss: _Optional[_Union[ZILNLoss, _Mapping]] = ...) -> None: ...

class KD(_message.Message):
    __slots__ = ("loss_name", "pred_name", "pred_is_logits", "soft_label_name", "label_is_logits", "loss_type", "loss_weight", "temperature", "task_space_indicator_name", "task_space_indicator_value", "in_task_space_weight", "out_task_space_weight", "f1_reweighted_loss", "softmax_loss", "circle_loss", "multi_simi_loss", "binary_focal_loss", "pairwise_loss", "pairwise_focal_loss", "pairwise_logistic_loss", "jrc_loss", "pairwise_hinge_loss", "listwise_rank_loss", "listwise_distill_loss")
    LOSS_NAME_FIELD_NUMBER: _ClassVar[int]
    PRED_NAME_FIELD_NUMBER: _ClassVar[int]
    PRED_IS_LOGITS_FIELD_NUMBER: _ClassVar[int]
    SOFT_LABEL_NAME_FIELD_NUMBER: _ClassVar[int]
    LABEL_IS_LOGITS_FIELD_NUMBER: _ClassVar[int]
    LOSS_TYPE_FIELD_NUMBER: _ClassVar[int]
    LOSS_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    TASK_SPACE_INDICATOR_NAME_FIELD_NUMBER: _ClassVar[int]
    TASK_SPACE_INDICATOR_VALUE_FIELD_NUMBER: _ClassVar[int]
    IN_TASK_SPACE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    OUT_TASK_SPACE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    F1_REWEIGHTED_LOSS_FIELD_NUMBER: _ClassVar[int]
    SOFTMAX_LOSS_FIELD_NUMBER: _ClassVar[int]
    CIRCLE_LOSS_FIELD_NUMBER: _ClassVar[int]
    MULTI_SIMI_LOSS_FIELD_NUMBER: _ClassVar[int]
    BINARY_FOCAL_LOSS_FIELD_NUMBER: _ClassVar[int]
    PAIRWISE_LOSS_FIELD_NUMBER: _ClassVar[int]
    PAIRWISE_FOCAL_LOSS_FIELD_NUMBER: _ClassVar[int]
    PAIRWISE_LOGISTIC_LOSS_FIELD_NUMBER: _ClassVar[int]
    JRC_LOSS_FIELD_NUMBER: _ClassVar[int]
    PAIRWISE_HINGE_LOSS_FIELD_NUMBER: _ClassVar[int]
    LISTWISE_RANK_LOSS_FIELD_NUMBER: _ClassVar[int]
    LISTWISE_DISTILL_LOSS_FIELD_NUMBER: _ClassVar[int]
    loss_name: str
    pred_name: str
    pred_is_logits: bool
    soft_label_name: str
    label_is_logits: bool
    loss_type: LossType
    loss_weight: float
    temperature: float
    task_space_indicator_name: str
    task_space_indicator_value: str
    in_task_space_weight: float
    out_task_space_weight: float
    f1_reweighted_loss: F1ReweighedLoss
    softmax_loss: SoftmaxCrossEntropyWithNegativeMining
    circle_loss: CircleLoss
    multi_simi_loss: MultiSimilarityLoss
    binary_focal_loss: BinaryFocalLoss
    pairwise_loss: PairwiseLoss
    pairwise_focal_loss: PairwiseFocalLoss
    pairwise_logistic_loss: PairwiseLogisticLoss
    jrc_loss: JRCLoss
    pairwise_hinge_loss: PairwiseHingeLoss
    listwise_rank_loss: ListwiseRankLoss
    listwise_distill_loss: ListwiseDistillLoss
    def __init__(self, loss_name: _Optional[str] = ..., pred_name: _Optional[str] = ..., pred_is_logits: _Optional[bool] = ..., soft_label_name: _Optional[str] = ..., label_is_logits: _Optional[bool] = ..., loss_type: _Optional[_Union[LossType, str]] = ..., loss_weight: _Optional[float] = ..., temperature: _Optional[float] = ..., task_space_indicator_name: _Optional[str] = ..., task_space_indicator_value: _Optional[str] = ..., in_task_space_weight: _Optional[float] = ..., out_task_space_weight: _Optional[float] = ..., f1_reweighted_loss: _Optional[_Union[F1ReweighedLoss, _Mapping]] = ..., softmax_loss: _Optional[_Union[SoftmaxCrossEntropyWithNegativeMining, _Mapping]] = ..., circle_loss: _Optional[_Union[CircleLoss, _Mapping]] = ..., multi_simi_loss: _Optional[_Union[MultiSimilarityLoss, _Mapping]] = ..., binary_focal_loss: _Optional[_Union[BinaryFocalLoss, _Mapping]] = ..., pairwise_loss: _Optional[_Union[PairwiseLoss, _Mapping]] = ..., pairwise_focal_loss: _Optional[_Union[PairwiseFocalLoss, _Mapping]] = ..., pairwise_logistic_loss: _Optional[_Union[PairwiseLogisticLoss, _Mapping]] = ..., jrc_loss: _Optional[_Union[JRCLoss, _Mapping]] = ..., pairwise_hinge_loss: _Optional[_Union[PairwiseHingeLoss, _Mapping]] = ..., listwise_rank_loss: _Optional[_Union[ListwiseRankLoss, _Mapping]] = ..., listwise_distill_loss: _Optional[_Union[ListwiseDistillLoss, _Mapping]] = ...) -> None: ...

class F1ReweighedLoss(_message.Message):
    __slots__ = ("f1_beta_square", "label_smoothing")
    F1_BETA_SQUARE_FIELD_NUMBER: _ClassVar[int]
    LABEL_SMOOTHING_FIELD_NUMBER: _ClassVar[int]
    f1_beta_square: float
    label_smoothing: float
    def __init__(self, f1_beta_square: _Optional[float] = ..., label_smoothing: _Optional[float] = ...) -> None: ...

class SoftmaxCrossEntropyWithNegativeMining(_message.Message):
    __slots__ = ("num_negative_samples", "margin", "gamma", "coefficient_of_support_vector")
    NUM_NEGATIVE_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENT_OF_SUPPORT_VECTOR_FIELD_NUMBER: _ClassVar[int]
    num_negative_samples: int
    margin: float
    gamma: float
    coefficient_of_support_vector: float
    def __init__(self, num_negative_samples: _Optional[int] = ..., margin: _Optional[float] = ..., gamma: _Optional[float] = ..., coefficient_of_support_vector: _Optional[float] = ...) -> None: ...

class CircleLoss(_message.Message):
    __slots__ = ("margin", "gamma")
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    margin: float
    gamma: float
    def __init__(self, margin: _Optional[float] = ..., gamma: _Optional[float] = ...) -> None: ...

class MultiSimilarityLoss(_message.Message):
    __slots__ = ("alpha", "beta", "lamb", "eps")
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    LAMB_FIELD_NUMBER: _ClassVar[int]
    EPS_FIELD_NUMBER: _ClassVar[int]
    alpha: float
    beta: float
    lamb: float
    eps: float
    def __init__(self, alpha: _Optional[float] = ..., beta: _Optional[float] = ..., lamb: _Optional[float] = ..., eps: _Optional[float] = ...) -> None: ...

class BinaryFocalLoss(_message.Message):
    __slots__ = ("gamma", "alpha", "ohem_ratio", "label_smoothing")
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    OHEM_RATIO_FIELD_NUMBER: _ClassVar[int]
    LABEL_SMOOTHING_FIELD_NUMBER: _ClassVar[int]
    gamma: float
    alpha: float
    ohem_ratio: float
    label_smoothing: float
    def __init__(self, gamma: _Optional[float] = ..., alpha: _Optional[float] = ..., ohem_ratio: _Optional[float] = ..., label_smoothing: _Optional[float] = ...) -> None: ...

class PairwiseLoss(_message.Message):
    __slots__ = ("margin", "session_name", "temperature")
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    SESSION_NAME_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    margin: float
    session_name: str
    temperature: float
    def __init__(self, margin: _Optional[float] = ..., session_name: _Optional[str] = ..., temperature: _Optional[float] = ...) -> None: ...

class PairwiseFocalLoss(_message.Message):
    __slots__ = ("gamma", "alpha", "hinge_margin", "session_name", "ohem_ratio", "temperature")
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    HINGE_MARGIN_FIELD_NUMBER: _ClassVar[int]
    SESSION_NAME_FIELD_NUMBER: _ClassVar[int]
    OHEM_RATIO_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    gamma: float
    alpha: float
    hinge_margin: float
    session_name: str
    ohem_ratio: float
    temperature: float
    def __init__(self, gamma: _Optional[float] = ..., alpha: _Optional[float] = ..., hinge_margin: _Optional[float] = ..., session_name: _Optional[str] = ..., ohem_ratio: _Optional[float] = ..., temperature: _Optional[float] = ...) -> None: ...

class PairwiseLogisticLoss(_message.Message):
    __slots__ = ("temperature", "session_name", "hinge_margin", "ohem_ratio", "use_label_margin")
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    SESSION_NAME_FIELD_NUMBER: _ClassVar[int]
    HINGE_MARGIN_FIELD_NUMBER: _ClassVar[int]
    OHEM_RATIO_FIELD_NUMBER: _ClassVar[int]
    USE_LABEL_MARGIN_FIELD_NUMBER: _ClassVar[int]
    temperature: float
    session_name: str
    hinge_margin: float
    ohem_ratio: float
    use_label_margin: bool
    def __init__(self, temperature: _Optional[float] = ..., session_name: _Optional[str] = ..., hinge_margin: _Optional[float] = ..., ohem_ratio: _Optional[float] = ..., use_label_margin: _Optional[bool] = ...) -> None: ...

class JRCLoss(_message.Message):
    __slots__ = ("session_name", "alpha", "same_label_loss", "loss_weight_strategy")
    SESSION_NAME_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    SAME_LABEL_LOSS_FIELD_NUMBER: _ClassVar[int]
    LOSS_WEIGHT_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    session_name: str
    alpha: float
    same_label_loss: bool
    loss_weight_strategy: str
    def __init__(self, session_name: _Optional[str] = ..., alpha: _Optional[float] = ..., same_label_loss: _Optional[bool] = ..., loss_weight_strategy: _Optional[str] = ...) -> None: ...

class PairwiseHingeLoss(_message.Message):
    __slots__ = ("temperature", "session_name", "margin", "ohem_ratio", "label_is_logits", "use_label_margin", "use_exponent")
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    SESSION_NAME_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    OHEM_RATIO_FIELD_NUMBER: _ClassVar[int]
    LABEL_IS_LOGITS_FIELD_NUMBER: _ClassVar[int]
    USE_LABEL_MARGIN_FIELD_NUMBER: _ClassVar[int]
    USE_EXPONENT_FIELD_NUMBER: _ClassVar[int]
    temperature: float
    session_name: str
    margin: float
    ohem_ratio: float
    label_is_logits: bool
    use_label_margin: bool
    use_exponent: bool
    def __init__(self, temperature: _Optional[float] = ..., session_name: _Optional[str] = ..., margin: _Optional[float] = ..., ohem_ratio: _Optional[float] = ..., label_is_logits: _Optional[bool] = ..., use_label_margin: _Optional[bool] = ..., use_exponent: _Optional[bool] = ...) -> None: ...

class ListwiseRankLoss(_message.Message):
    __slots__ = ("temperature", "session_name", "transform_fn", "label_is_logits", "scale_logits")
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    SESSION_NAME_FIELD_NUMBER: _ClassVar[int]
    TRANSFORM_FN_FIELD_NUMBER: _ClassVar[int]
    LABEL_IS_LOGITS_FIELD_NUMBER: _ClassVar[int]
    SCALE_LOGITS_FIELD_NUMBER: _ClassVar[int]
    temperature: float
    session_name: str
    transform_fn: str
    label_is_logits: bool
    scale_logits: bool
    def __init__(self, temperature: _Optional[float] = ..., session_name: _Optional[str] = ..., transform_fn: _Optional[str] = ..., label_is_logits: _Optional[bool] = ..., scale_logits: _Optional[bool] = ...) -> None: ...

class ListwiseDistillLoss(_message.Message):
    __slots__ = ("temperature", "session_name", "transform_fn", "label_clip_max_value", "scale_logits")
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    SESSION_NAME_FIELD_NUMBER: _ClassVar[int]
    TRANSFORM_FN_FIELD_NUMBER: _ClassVar[int]
    LABEL_CLIP_MAX_VALUE_FIELD_NUMBER: _ClassVar[int]
    SCALE_LOGITS_FIELD_NUMBER: _ClassVar[int]
    temperature: float
    session_name: str
    transform_fn: str
    label_clip_max_value: float
    scale_logits: bool
    def __init__(self, temperature: _Optional[float] = ..., session_name: _Optional[str] = ..., transform_fn: _Optional[str] = ..., label_clip_max_value: _Optional[float] = ..., scale_logits: _Optional[bool] = ...) -> None: ...

class ZILNLoss(_message.Message):
    __slots__ = ("mu_regularization", "sigma_regularization", "max_log_clip_value", "max_sigma", "return_log_pred_value", "classification_weight", "regression_weight")
    MU_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    SIGMA_REGULARIZATION_FIELD_NUMBER: _ClassVar[int]
    MAX_LOG_CLIP_VALUE_FIELD_NUMBER: _ClassVar[int]
    MAX_SIGMA_FIELD_NUMBER: _ClassVar[int]
    RETURN_LOG_PRED_VALUE_FIELD_NUMBER: _ClassVar[int]
    CLASSIFICATION_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    REGRESSION_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    mu_regularization: float
    sigma_regularization: float
    max_log_clip_value: float
    max_sigma: float
    return_log_pred_value: bool
    classification_weight: float
    regression_weight: float
    def __init__(self, mu_regularization: _Optional[float] = ..., sigma_regularization: _Optional[float] = ..., max_log_clip_value: _Optional[float] = ..., max_sigma: _Optional[float] = ..., return_log_pred_value: _Optional[bool] = ..., classification_weight: _Optional[float] = ..., regression_weight: _Optional[float] = ...) -> None: ...
