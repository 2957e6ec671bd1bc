"""What a config asks of its negative sampler, checked against the model. No file is opened."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import nn

from shardrec.config.checked import number, whole_number
from shardrec.config.ledger import View
from shardrec.embedding.spec import Output
from shardrec.errors import suggest
from shardrec.features import FeaturePlan
from shardrec.heads.matching import ListWise, MatchHead
from shardrec.models.context import Context, Network
from shardrec.models.matching.multi_tower_recall import MultiTowerRecall
from shardrec.models.matching.towers import TwoTowers
from shardrec.models.objectives.context import HeadContext
from shardrec.models.objectives.matching import LIST_WISE
from shardrec.models.parts import sources_of
from shardrec.models.readers import HistoryReader
from shardrec.sources import Layout, Location
from shardrec.sources.hive.table import table_or_files

FROM_DATA = "negative_sampler_from_data"
MAX_SAMPLES = 1_000_000
MAX_HARD_SAMPLES = 10_000


@dataclass(frozen=True)
class GraphFiles:
    items: Location
    attributes: Sequence[str]
    delimiter: str
    positive_edges: Location
    hard_edges: Location


@dataclass(frozen=True)
class Sampling:
    plan: FeaturePlan
    """For the features of the items, which the negatives extend."""
    item: str
    user: str
    """These two are input fields. `user` is empty if the draws do not depend on it."""
    count: int
    eval_count: int
    files: GraphFiles | None = None
    """None if the items are those of the training rows."""
    hard_count: int = 0
    is_uniform: bool = False
    """Whether to draw evenly and without replacement."""
    exponent: float = 1.0
    corrects: bool = False
    in_batch: bool = True

    @property
    def avoids_batch(self) -> bool:
        """Whether the batch's items are never drawn. Otherwise they are masked, row by row."""
        return self.files is not None and not self.files.positive_edges

    @property
    def keys(self) -> set[str]:
        return {self.item, self.user} - {""}

    @property
    def columns(self) -> list[str]:
        return sorted({*self.plan.columns(labelled=False), *self.keys})


def read_sampling(context: Context, network: Network) -> Sampling | None:
    data = context.root.data_config
    if (kind := data.which("sampler")) is None:
        return None
    config, in_batch = getattr(data, kind), _takes_in_batch(context, network, kind)
    count = whole_number(config, "num_sample", least=int(not in_batch), most=MAX_SAMPLES)
    eval_count = whole_number(config, "num_eval_sample", least=0, most=MAX_SAMPLES) or count
    item = _id_field(context, config, "item")
    if kind == FROM_DATA:
        return Sampling(
            _item_plan(context, network, config, None),
            item,
            _id_field(context, config, "user") if config.exclude_seen else "",
            count,
            eval_count,
            exponent=number(config, "popularity_exponent", least=0, most=4),
            corrects=config.log_q_correction,
            in_batch=in_batch,
        )
    files = _files(context, config, kind)
    return Sampling(
        _item_plan(context, network, config, files.attributes),
        item,
        _id_field(context, config, "user") if files.positive_edges or files.hard_edges else "",
        count,
        eval_count,
        files,
        whole_number(config, "num_hard_sample", most=MAX_HARD_SAMPLES) if files.hard_edges else 0,
        is_uniform=kind.endswith("in_memory"),
    )


def _takes_in_batch(context: Context, network: Network, kind: str) -> bool:
    data, head = context.root.data_config, network.head
    if isinstance(head, MatchHead) and isinstance(head.objective, ListWise):
        return head.objective.in_batch
    if not isinstance(network.body, MultiTowerRecall):
        raise data.error(
            "Sampled negatives need DSSM, DSSM_SENet, DAT, MIND or MatchModel, with loss_type: "
            f"{LIST_WISE}.\nSet those, or remove this.",
            kind,
        )
    getattr(data, kind).remark(
        "As in EasyRec, MultiTowerRecall's loss is on each row's own item alone. Sampled ones move"
        " the batch norm of the item's tower, and in EasyRec that of every layer."
    )
    return True


def _id_field(context: Context, config: View, side: str) -> str:
    field, root = f"{side}_id_field", context.root
    if not config.has(field) and (name := getattr(root.raw.retrieval, f"{side}_field")):
        return name
    name = HeadContext(root).column(config, field)
    kind = next(f for f in root.data_config.input_fields if f.input_name == name).input_type
    if kind not in ("STRING", "INT32", "INT64"):
        raise config.error(f'"{name}" is {kind}. Declare ids as STRING, INT32 or INT64.', field)
    return name


def _files(context: Context, config: View, kind: str) -> GraphFiles:
    has_positive, has_hard = kind.endswith("v2"), kind.startswith("hard")
    declared = [field.input_name for field in context.root.raw.data_config.input_fields]
    for name in (attributes := config.require("attr_fields")):
        if name not in declared:
            cause = f'"{name}" is not in data_config.input_fields. {suggest(name, declared)}'
            raise config.error(cause, "attr_fields")
        if attributes.count(name) > 1:
            raise config.error(f'"{name}" is listed twice. List it once.', "attr_fields")
    if not config.attr_delimiter:
        raise config.error("Set the text between an item's values.", "attr_delimiter")
    config.dismiss("As in EasyRec outside DataScience, tabs part the columns.", "field_delimiter")
    if has_positive or has_hard:
        config.dismiss("The edge files name the users.", "user_input_path")
    if has_positive:
        config.remark(
            "A user's own items are masked among all the batch's negatives. EasyRec avoids them"
            " only in that user's share of the draws.",
            "pos_edge_input_path",
        )

    def place(field: str) -> Location:
        return table_or_files(context.root, config.require(field))

    return GraphFiles(
        place("item_input_path" if has_positive or has_hard else "input_path"),
        attributes,
        config.attr_delimiter,
        place("pos_edge_input_path") if has_positive else "",
        place("hard_neg_edge_input_path") if has_hard else "",
    )


def _requests(readers: Sequence[nn.Module], outputs: Sequence[Output]) -> tuple[set[int], set[int]]:
    """The entries and numbers that readers take whole: not as keys, which are cut to the batch."""
    histories = [m for reader in readers for m in reader.modules() if isinstance(m, HistoryReader)]
    sources = sources_of(readers)
    for key in sources_of(history.keys for history in histories):
        sources.remove(key)
    taken = [outputs[source] for source in sources if isinstance(source, int)]
    return (
        {column.entries for output in taken for column in output.columns},
        {numbers.key for output in taken for numbers in output.numbers},
    )


def _item_plan(
    context: Context, network: Network, config: View, attributes: Sequence[str] | None
) -> FeaturePlan:
    plan, outputs, readers = context.plan, context.groups.placement.outputs, list(network.readers)

    def columns(requests: tuple[set[int], set[int]]) -> list[str]:
        return plan.restricted(*requests).columns(labelled=False)

    if isinstance(network, TwoTowers) or isinstance(network.body, MultiTowerRecall):
        items = readers[1:]
    else:  # A backbone that is not cut in two: as in EasyRec, the columns tell the sides apart.
        known = set(attributes or [_id_field(context, config, "item")])
        items = [r for r in readers if known.intersection(columns(_requests([r], outputs)))]
    own = _requests(items, outputs)
    if not (needed := columns(own)):
        raise config.error("No feature of the items is made of its fields. Name those columns.")
    needed = (
        Layout.from_config(context.root.data_config).joins.without(attributes or ()).sources(needed)
    )
    if missing := [name for name in needed if attributes and name not in attributes]:
        cause = f"The items' features also need {', '.join(missing)}."
        raise config.error(f"{cause} Add that here, and to the item file.", "attr_fields")
    others = _requests([reader for reader in readers if reader not in items], outputs)
    if both := columns((own[0] & others[0], own[1] & others[1])):
        raise config.error(
            f"Both towers read one feature of {', '.join(both)}, and negatives have no user.\n"
            "Declare it again under another feature_name, for the user's group."
        )
    return plan.restricted(*own)
