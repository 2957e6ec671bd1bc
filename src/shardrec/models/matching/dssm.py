"""A DNN for the user and one for the item (Huang et al., 2013), with SENet before them or not."""

from torch import Tensor, nn

from shardrec.config.checked import dismiss, whole_number
from shardrec.config.ledger import View
from shardrec.heads.matching import DssmHead, MatchHead
from shardrec.layers.dense import Dense
from shardrec.layers.gating import GroupedSqueezeExcitation
from shardrec.layers.group import Group, Steps
from shardrec.layers.naming import named
from shardrec.layers.towers import Branch, Encoder
from shardrec.models.context import Context
from shardrec.models.matching.towers import (
    SIDES,
    Tower,
    TwoTowers,
    is_cosine,
    scaled_objective,
    vector_dnn,
)
from shardrec.models.readers import SequencesReader


class _OnPlainFeatures(nn.Sequential):
    def forward(self, inputs: tuple[list[Steps], Group]) -> Tensor:
        return super().forward(inputs[1].listed())


def _config(context: Context, side: str) -> View:
    return context.settings.require(f"{side}_tower")


def _tower(context: Context, side: str, reader: nn.Module, branch: nn.Module, width: int) -> Tower:
    dnn = vector_dnn(context, _config(context, side).dnn, width, f"{side}_dnn")
    return Tower([reader], Encoder([branch], dnn, is_cosine(context.settings)), dnn.width)


def build(context: Context) -> TwoTowers:
    readers = {side: context.groups.read(side) for side in SIDES}
    user, item = (_tower(context, side, r, Branch(), r.width) for side, r in readers.items())
    return TwoTowers(user, item, DssmHead(*scaled_objective(context, user.width, item.width)))


def _senet_tower(context: Context, side: str, reader: SequencesReader) -> Tower:
    config, group = _config(context, side).senet, context.groups.config(side)
    if (plain := reader.plain) is None:
        raise group.error("SENet needs a feature that is not a sequence.", "feature_names")
    if unused := ", ".join(reader.names):
        group.dismiss(f"As in EasyRec, its sequences do not count: {unused}.", "feature_names")
    dismiss(config, "DSSM_SENet has neither.", "use_skip_connection", "use_output_layer_norm")
    parts = whole_number(config, "num_squeeze_group")
    for name, width in zip(plain.names, plain.widths, strict=True):
        if width % parts:
            cause = f'"{name}" is {width} wide, and cannot be cut into {parts} equal parts.'
            raise config.error(f"{cause} Change this, or its embedding_dim.", "num_squeeze_group")
    squeezed = 2 * parts * len(plain.names)
    hidden = max(1, squeezed // whole_number(config, "reduction_ratio"))
    excite = nn.Sequential(
        context.dense(squeezed, hidden, "reduce"),
        nn.ReLU(),
        named(Dense(hidden, plain.width, initializer="glorot_normal"), "excite"),
    )
    senet = GroupedSqueezeExcitation(plain.widths, parts, excite, skip=False, norm=nn.Identity())
    branch = named(_OnPlainFeatures(senet), f"{side}_senet")
    return _tower(context, side, reader, branch, plain.width)


def build_with_senet(context: Context) -> TwoTowers:
    readers = {side: context.groups.read_sequences(side) for side in SIDES}
    user, item = (_senet_tower(context, side, reader) for side, reader in readers.items())
    return TwoTowers(user, item, MatchHead(*scaled_objective(context, user.width, item.width)))
