"""What a config of EasyRec's, which has no `retrieval` block, says about its users and items."""

import copy
import re

from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError
from shardrec.heads.matching import ListWise, MatchHead
from shardrec.models.model import Model
from shardrec.retrieval.task import Task

_USER_ID = re.compile(r"(?i)u(ser)?_?id|user")


def implied_task(model: Model) -> Task:
    """The columns that its sampler or its towers name, with nothing held out."""
    config, head, sampling = copy.deepcopy(model.root.raw), model.network.head, model.sampling
    settings = getattr(config.model_config, config.model_config.WhichOneof("model") or "dssm")

    def column(*names: str) -> str:
        for name in filter(None, names):
            feature = model.plan.configs.get(name)
            if (found := feature.raw.input_names[0] if feature else name) in model.layout.fields:
                return found
        return ""

    def tower_id(side: str) -> str:
        return getattr(getattr(settings, f"{side}_tower", None), "id", "")

    usual = filter(_USER_ID.fullmatch, model.layout.fields)
    user = column(sampling.user if sampling else "", tower_id("user"), *usual)
    item = column(sampling.item if sampling else "", getattr(settings, "item_id", ""))
    item = item or column(tower_id("item"))
    block = f'retrieval {{ user_field: "{user or "…"}" item_field: "{item or "…"}" }}'
    if not (isinstance(head, MatchHead) and isinstance(head.objective, ListWise)):
        raise ConfigError(f"Its rows need not be positives. If they all are, add {block}.")
    if not (user and item):
        raise ConfigError(f"The config does not name the columns of ids. Add {block}.")
    config.retrieval.user_field, config.retrieval.item_field = user, item
    return Task(Ledger(config).root, model.layout)
