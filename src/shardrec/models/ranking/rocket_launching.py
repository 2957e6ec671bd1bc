"""Rocket launching (Zhou et al., 2018): a light network, taught by a larger one as both train."""

from collections.abc import Sequence

from torch import Tensor, nn

from shardrec.config.ledger import View
from shardrec.heads.rocket_launching import Launch, RocketHead
from shardrec.layers.dense import MLP, Dense
from shardrec.layers.group import Group
from shardrec.models.context import Context, Network
from shardrec.models.objectives import ranking_head


class Branch(nn.Module):
    def __init__(self, dnn: MLP, output: Dense) -> None:
        super().__init__()
        self.dnn, self.output = dnn, output
        self.widths = [block.dense.width for block in dnn.blocks]  # type: ignore[union-attr]

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        layers = list(self.dnn.hidden(x))
        return self.output(layers[-1] if layers else x), layers


class RocketLaunching(nn.Module):
    """`pairs` holds the number of a light layer and that of the booster layer that it follows."""

    def __init__(
        self, shared: MLP, booster: Branch, light: Branch, pairs: Sequence[tuple[int, int]]
    ) -> None:
        super().__init__()
        self.shared, self.booster, self.light, self.pairs = shared, booster, light, pairs

    def forward(self, features: Group) -> Launch:
        x = self.shared(features)
        (booster, models), (light, own) = self.booster(x), self.light(x.detach())
        return Launch(light, booster, [(own[i], models[j]) for i, j in self.pairs])


def _pairs(settings: View, light: Branch, booster: Branch) -> list[tuple[int, int]]:
    """Each light layer follows the first booster layer of its width."""
    if not settings.feature_based_distillation:
        settings.dismiss("It needs feature_based_distillation.", "feature_distillation_function")
        return []
    pairs = [
        (index, booster.widths.index(width))
        for index, width in enumerate(light.widths)
        if width in booster.widths
    ]
    field = "feature_based_distillation"
    if pairs:
        cosine = settings.feature_distillation_function == "COSINE"
        measure = "cosine similarity" if cosine else "Euclidean distance"
        settings.remark(
            f"Light layers are pulled towards the booster's, by {measure}. EasyRec pushes them"
            " apart, and ignores feature_distillation_function.",
            field,
        )
    else:
        settings.dismiss("No layer of light_dnn has the width of one of booster_dnn.", field)
    return pairs


def build(context: Context) -> Network:
    settings, features = context.settings, context.groups.read("all")
    head = RocketHead(
        ranking_head(context.root, "_light"),
        ranking_head(context.root, "_booster"),
        cosine=settings.feature_distillation_function == "COSINE",
    )
    context.model.dismiss("The light network's teacher is the booster.", "kd")
    shared = context.dnn(settings.share_dnn, features.width, "share_dnn")

    def branch(name: str) -> Branch:
        dnn = context.dnn(settings.require(f"{name}_dnn"), shared.width, f"{name}_dnn")
        return Branch(dnn, context.dense(dnn.width, head.light.width, f"{name}_output"))

    booster, light = branch("booster"), branch("light")
    body = RocketLaunching(shared, booster, light, _pairs(settings, light, booster))
    return Network([features], body, head)
