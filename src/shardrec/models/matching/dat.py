"""Two towers, each with an embedding that mimics the other's vector (Yu et al., 2021)."""

from shardrec.config.checked import number
from shardrec.heads.matching import MimicHead, Scale
from shardrec.layers.towers import Branch, Encoder
from shardrec.models.context import Context
from shardrec.models.matching.towers import SIDES, Tower, TwoTowers, common_width, vector_dnn
from shardrec.models.objectives.matching import LIST_WISE, match_objective
from shardrec.models.readers import GroupReader


def _tower(context: Context, side: str, main: GroupReader, augment: GroupReader) -> Tower:
    config = context.settings.require(f"{side}_tower").dnn
    dnn = vector_dnn(context, config, main.width + augment.width, f"{side}_dnn")
    if augment.width != dnn.width:
        raise context.groups.config(f"{side}_id_augment").error(
            f"It is {augment.width} wide, and mimics vectors that are {dnn.width} wide.\n"
            "Change its embedding_dim, or the last of the towers' hidden_units."
        )
    return Tower([main, augment], Encoder([Branch(), Branch()], dnn, unit=True), dnn.width)


def build(context: Context) -> TwoTowers:
    settings, read = context.settings, context.groups.read
    if context.model.loss_type != LIST_WISE:
        raise context.model.error(f"DAT is list-wise. Set this to {LIST_WISE}.", "loss_type")
    if settings.simi_func != "COSINE":
        settings.dismiss("As in EasyRec, DAT always takes the cosine.", "simi_func")
    if context.root.data_config.has("sample_weight"):
        settings.remark("Sample weights weigh the mimic losses' rows. EasyRec's, their columns.")
    readers = {side: (read(side), read(f"{side}_id_augment")) for side in SIDES}
    user, item = (_tower(context, side, *own) for side, own in readers.items())
    scale = Scale(number(settings, "temperature", above=0), learned=False)
    width = common_width(context, user.width, item.width)
    objective = match_objective(context.root, settings, scale, width)
    weights = number(settings, "amm_u_weight", least=0), number(settings, "amm_i_weight", least=0)
    return TwoTowers(user, item, MimicHead(*objective, *weights))
