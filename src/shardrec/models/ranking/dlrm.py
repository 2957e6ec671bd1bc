"""DLRM (Naumov et al., 2019)."""

from torch import Tensor, nn

from shardrec.layers.dense import MLP
from shardrec.layers.group import Group, formed, side_by_side
from shardrec.layers.interactions import pairwise_dots
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head


class ConcatDLRM(nn.Module):
    def __init__(self, bottom: MLP, top: nn.Module) -> None:
        super().__init__()
        self.bottom, self.top = bottom, top

    def forward(self, sparse: Group, dense: Group) -> Tensor:
        return self.top(side_by_side([self.bottom(dense), sparse.as_listed()], self.training))


class DotDLRM(nn.Module):
    """Unlike the paper's, EasyRec's top takes the sparse embeddings beside their dot products."""

    def __init__(self, bottom: MLP, top: nn.Module, with_self: bool, with_dense: bool) -> None:
        super().__init__()
        self.bottom, self.top, self.with_self, self.with_dense = bottom, top, with_self, with_dense

    def forward(self, sparse: Group, dense: Group) -> Tensor:
        bottom, embeddings = self.bottom(dense), sparse.as_listed()
        fields = formed(embeddings).unflatten(1, (-1, bottom.shape[1]))
        parts = [pairwise_dots(bottom, fields, self.with_self), embeddings]
        return self.top(side_by_side([*parts, bottom] if self.with_dense else parts, self.training))


def build(context: Context) -> Network:
    settings, groups, head = context.settings, context.groups, ranking_head(context.root)
    sparse, dense = groups.read("sparse"), groups.read("dense")
    bottom = context.dnn(settings.bot_dnn, dense.width, "bot_dnn")
    if settings.arch_interaction_op == "cat":
        for field in ("arch_interaction_itself", "arch_with_dense_feature"):
            settings.dismiss('it is for arch_interaction_op: "dot"', field)
        top = context.top(settings.top_dnn, bottom.width + sparse.width, "top_dnn", head.width)
        return Network([sparse, dense], ConcatDLRM(bottom, top), head)
    if settings.arch_interaction_op != "dot":
        raise settings.error('Choose "dot" or "cat".', "arch_interaction_op")
    width = groups.require_one_width("sparse", sparse, "DLRM multiplies these features pairwise")
    if bottom.width != width:
        cause = f"Its output meets embeddings of width {width}, so end hidden_units with {width}."
        raise settings.error(cause, "bot_dnn")
    with_self, with_dense = settings.arch_interaction_itself, settings.arch_with_dense_feature
    fields = len(sparse.widths) + 1
    dots = fields * (fields - 1) // 2 + fields * with_self
    top = context.top(
        settings.top_dnn, dots + sparse.width + width * with_dense, "top_dnn", head.width
    )
    return Network([sparse, dense], DotDLRM(bottom, top, with_self, with_dense), head)
