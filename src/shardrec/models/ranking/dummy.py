"""A model that costs next to nothing, to time the reading and parsing of the features."""

import torch
from torch import Tensor, nn

from shardrec.embedding.tables import Lookup
from shardrec.features import NumberFeature
from shardrec.heads import Head, Metrics, Needs, Targets
from shardrec.heads.metrics.scoreboard import Scoreboards
from shardrec.models.context import Context, Network
from shardrec.models.objectives.context import HeadContext


class Noise(nn.Module):
    """[batch, 1]: uniform draws in training, and their mean otherwise."""

    mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(0.5), persistent=False)

    def forward(self, lookup: Lookup) -> Tensor:
        means = self.mean.repeat(lookup.batch.size, 1)
        return torch.rand_like(means) if self.training else means


class DummyHead(Head):
    summed = ("cross_ent",)

    def __init__(self, label: str) -> None:
        super().__init__()
        self.label, self.needs = label, Needs({label: None})

    def outputs(self, raw: Tensor) -> dict[str, Tensor]:
        return {"output": raw.float()}

    def losses(self, raw: Tensor, targets: Targets) -> dict[str, Tensor]:
        # The name is EasyRec's, for what is a squared error there too.
        return {"cross_ent": (raw.float()[:, 0] - targets.labels[self.label]).square().sum()}

    def metrics(self) -> Metrics:
        return Scoreboards([])


def build(context: Context) -> Network:
    plan, model = context.plan, context.model
    for feature in map(plan.feature, plan.configs):
        if feature.is_embedded:
            plan.request_ids(feature, "sum")
        elif isinstance(feature, NumberFeature):
            plan.request_numbers([feature])
    for field in ("loss_type", "num_class", "losses", "kd", "embedding_regularization"):
        model.dismiss("DummyModel has a loss of its own.", field)
    context.root.eval_config.dismiss("DummyModel has no metrics.", "metrics_set")
    model.remark(
        "Each row's output is compared with its own label. EasyRec compares it with all the"
        " batch's, and takes whole-number labels as 1.",
        "model_class",
    )
    head = DummyHead(HeadContext(context.root).task_label(model, 0))
    return Network([Noise()], context.dense(1, 1, "layer_0"), head)
