"""Which table each use of a feature reads, and where in an output the result goes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from shardrec.config.checked import number
from shardrec.config.ledger import View
from shardrec.embedding.spec import Column, Growth, Initializer, Numbers, Output, Table
from shardrec.features import Feature, FeaturePlan, NumberFeature
from shardrec.features.batch import COMBINERS
from shardrec.features.indexers import MAX_BUCKETS
from shardrec.features.sequence import NumberSequence
from shardrec.layers.initializers import TRUNCATED_DEVIATION

MAX_EMBEDDING_DIM = 65_536
_NOMINAL_ROWS = 4096  # Glorot's rule needs a number of rows, which a growing table lacks.


def _initializer(config: View, buckets: int, width: int) -> Initializer:
    if not config.has("initializer"):
        return Initializer("truncated_normal", 0.0, 0.01 / math.sqrt(width))
    if (kind := config.initializer.which("initializer_oneof")) is None:
        raise config.error("Choose a kind of initializer, or remove it.", "initializer")
    settings = getattr(config.initializer, kind)
    if kind == "constant_initializer":
        return Initializer("constant", constants=tuple(settings.require("consts")))
    if kind == "glorot_normal_initializer":
        rows = _NOMINAL_ROWS if buckets == MAX_BUCKETS else buckets
        deviation = math.sqrt(2 / (rows + width)) / TRUNCATED_DEVIATION
        return Initializer("truncated_normal", 0.0, deviation)
    spread = number(settings, "mean"), number(settings, "stddev", least=0)
    if kind == "truncated_normal_initializer":
        return Initializer("truncated_normal", *spread)
    return Initializer("normal", *spread)


class Placement:
    """Collects a model's outputs. A table has EasyRec's name, from its first use."""

    def __init__(self, plan: FeaturePlan, model: View) -> None:
        self.outputs: list[Output] = []
        self.penalty = number(model, "embedding_regularization", least=0)
        self._plan, self._model = plan, model
        self._tables: dict[str, Table] = {}
        sharers = defaultdict(list)
        for config in plan.configs.values():
            sharers[config.raw.embedding_name].append(config)
        self._sharers = {name: group for name, group in sharers.items() if name and len(group) > 1}

    def shared_name(self, feature: Feature, wide: bool = False) -> str | None:
        """The name under which the feature shares its table, if it does."""
        if (name := feature.config.raw.embedding_name) not in self._sharers:
            return None
        return f"{name}_wide" if wide else name

    def column_name(self, feature: Feature, wide: bool = False) -> str:
        """What EasyRec sorts by, wherever it sorts features."""
        if not (wide or feature.is_embedded):
            return feature.name
        return feature.column + ("_shared_embedding" if self.shared_name(feature) else "_embedding")

    def table_scope(self, feature: Feature, wide: bool = False) -> str:
        return self.shared_name(feature, wide) or self.column_name(feature, wide)

    def max_steps(self, feature: Feature) -> int | None:
        """`max_seq_len`, which sharers of a table take from the last sequence among them."""
        sharers = self._sharers.get(feature.config.raw.embedding_name, [feature.config])
        last = [config for config in sharers if config.feature_type == "SequenceFeature"][-1]
        return last.max_seq_len or None

    def width_of(self, feature: Feature, wide_width: int | None = None) -> int:
        """Of the feature's output, or of one step of it."""
        if wide_width:
            return wide_width
        if not feature.is_embedded:
            assert isinstance(feature, NumberFeature)
            return feature.step_width if isinstance(feature, NumberSequence) else feature.width
        if not 0 < (width := feature.config.embedding_dim) <= MAX_EMBEDDING_DIM:
            cause = f"A deep group embeds this feature: set a width of 1 to {MAX_EMBEDDING_DIM:,}."
            raise feature.config.error(cause, "embedding_dim")
        return width

    def add_output(
        self,
        features: Sequence[Feature],
        scope: str,
        *,
        bare: bool = False,
        wide_width: int | None = None,
        max_steps: int | None = None,
        times_penalised: int = 1,
    ) -> int:
        """Have lookups give these features side by side, and return the output's number.

        A new table is named `scope/<its own scope>/...`, or with `bare` just `scope/...`.
        """
        output = Output(features[0].is_sequence, max_steps)
        for embedded, run in groupby(features, lambda f: bool(wide_width) or f.is_embedded):
            if not embedded:
                self._add_numbers(output, list(run))
                continue
            for feature in run:
                own = scope if bare else f"{scope}/{self.table_scope(feature, bool(wide_width))}"
                table = self._table(feature, own, wide_width)
                entries = self._plan.request_ids(
                    feature, "sum" if wide_width else _combiner(feature)
                )
                has_vectors = not wide_width and feature.config.initial_vectors_path
                penalty, start = self.penalty * times_penalised, feature.name * bool(has_vectors)
                output.columns.append(Column(table, entries, output.width, penalty, start))
                output.width += table.width
        self.outputs.append(output)
        return len(self.outputs) - 1

    def _add_numbers(self, output: Output, features: list[Feature]) -> None:
        numeric = [feature for feature in features if isinstance(feature, NumberFeature)]
        for run in [[feature] for feature in numeric] if output.is_sequence else [numeric]:
            width = sum(map(self.width_of, run))
            output.numbers.append(Numbers(self._plan.request_numbers(run), output.width, width))
            output.width += width

    def _growth(self, config: View) -> Growth | None:
        if not (owner := config if config.has("ev_params") else self._model).has("ev_params"):
            return None
        settings = owner.ev_params
        return Growth(settings.filter_freq, settings.steps_to_live)

    def _table(self, feature: Feature, scope: str, wide_width: int | None) -> Table:
        width = self.width_of(feature, wide_width)
        initializer = _initializer(feature.config, feature.buckets, width)
        config = feature.config
        folder = config.table_dir if config.has("table_dir") else self._model.table_dir
        if "://" in folder:
            owner = config if config.has("table_dir") else self._model
            raise owner.error("Give a folder on a local disk.", "table_dir")
        name = f"{scope}/embedding_weights"
        own = Table(name, feature.buckets, width, initializer, self._growth(config), folder)
        shared = self.shared_name(feature, bool(wide_width))
        table = self._tables.setdefault(f"shared {shared}" if shared else own.name, own)
        if shared and feature.config.embedding_name:
            for what, mine, theirs in (
                ("ev_params", own.growth, table.growth),
                ("table_dir", own.folder, table.folder),
                ("number of rows", own.buckets, table.buckets),
                ("embedding_dim", own.width, table.width),
                ("initializer", own.initializer, table.initializer),
            ):
                if mine != theirs:
                    raise feature.config.error(
                        f'The features that share the table "{shared}" need one {what}.\n'
                        f"Found {mine} here and {theirs} before. Make them agree.",
                        "embedding_name",
                    )
        return table


def _combiner(feature: Feature) -> str:
    combiner = feature.config.combiner
    if combiner in COMBINERS:
        return combiner
    raise feature.config.error(
        f"To pool embeddings, choose from: {', '.join(COMBINERS)}.", "combiner"
    )
