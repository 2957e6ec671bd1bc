"""Feature groups as readers. Each call makes new tables, named by the order of the calls."""

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate

from torch import nn

from shardrec.config.checked import number
from shardrec.config.expansion import expand_names
from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.features import Feature, FeaturePlan
from shardrec.layers.naming import named
from shardrec.layers.variational_dropout import VariationalDropout
from shardrec.models.placement import MAX_EMBEDDING_DIM, Placement
from shardrec.models.pooling import build_attended, build_combiner
from shardrec.models.readers import (
    GroupReader,
    HistoryReader,
    Pooled,
    SequencesReader,
    StepsReader,
    Values,
)

Reusable = Mapping[str, tuple[Values, int]]
"""Features that a group has looked up already, with their widths."""


def _by_name(configs: list[View]) -> dict[str, View]:
    groups: dict[str, View] = {}
    for config in configs:
        if earlier := groups.get(config.group_name):
            earlier.dismiss("a later group has the same name")
        groups[config.group_name] = config
    return groups


class Groups:
    def __init__(self, model: View, plan: FeaturePlan, l2: float, sort_columns: bool) -> None:
        self.placement = Placement(plan, model)
        self.wide_width: int | None = None
        """The width of a WIDE group's tables. A model that takes such a group sets it."""
        self._model, self._plan, self._l2, self._sort_columns = model, plan, l2, sort_columns
        self._groups = _by_name(model.feature_groups)
        self._attention_groups = _by_name(model.seq_att_groups)
        self._used: set[str] = set()
        self._scopes = Counter[str]()

    def __contains__(self, name: str) -> bool:
        return name in self._groups

    def config(self, name: str, field: str = "feature_groups") -> View:
        groups = self._groups if field == "feature_groups" else self._attention_groups
        if name not in groups:
            cause = f'{self._model.model_class} needs a group named "{name}". '
            raise self._model.error(cause + suggest(name, groups), field)
        self._used.add(groups[name].path)
        return groups[name]

    def features(self, config: View, field: str = "feature_names") -> list[Feature]:
        """The features that a field of a group lists."""
        names = expand_names(getattr(config, field))
        for name, count in Counter(names).items():
            if name not in self._plan.configs:
                cause = f'No feature is named "{name}". {suggest(name, self._plan.configs)}'
                raise config.error(
                    f"{cause}\nDeclare it in feature_config, or remove it here.", field
                )
            if count > 1:
                raise config.error(f'"{name}" is listed {count} times. List it once.', field)
        return [self._plan.feature(name) for name in names]

    def dismiss_unused(self) -> None:
        for config in (*self._groups.values(), *self._attention_groups.values()):
            if config.path not in self._used:
                config.dismiss("the model does not read this group")

    def read(self, name: str) -> GroupReader:
        """A group as one vector a row, its sequences pooled."""
        config = self.config(name)
        features, wide_width = self.features(config), self._wide_width(config)
        if not features and not config.has("sequence_features"):
            raise config.error("The group is empty. List some features.", "feature_names")
        sequences = [feature for feature in features if feature.is_sequence]
        if wide_width and sequences:
            cause = f'"{sequences[0].name}" is a sequence. Move it to a DEEP group.'
            raise config.error(cause, "feature_names")
        plain = [feature for feature in features if not feature.is_sequence]
        parts, widths, reusable = self._plain(plain, wide_width)
        for feature in sorted(sequences, key=self.placement.column_name):
            parts.append(combined := self._combined(feature))
            widths[feature.name] = combined.width
        listed = [feature.name for feature in plain + sequences]
        dropout = self._variational_dropout(name, list(widths.values())) if parts else None
        attended = []
        for index, attention in enumerate(config.sequence_features):
            if config.negative_sampler:
                config.remark(
                    "A history attends to its row's own item. EasyRec also attends to each sampled"
                    " one, and leaves those results out of the loss.",
                    "negative_sampler",
                )
            history = self._history(attention, name, reusable)
            attended.append(build_attended(attention, history, self._l2))
            listed.append(f"sequence_features[{index}]")
            widths[listed[-1]] = attended[-1].width
        return GroupReader(parts, attended, widths, listed, dropout)

    def read_sequences(self, name: str) -> SequencesReader:
        """A group with each sequence step by step, cut to its `max_seq_len`."""
        features = self.features(self.config(name))
        sequences = {f.name: self._cut_steps(f) for f in features if f.is_sequence}
        if not (plain := [feature for feature in features if not feature.is_sequence]):
            return SequencesReader(sequences, None)
        parts, widths, _ = self._plain(plain, None)
        return SequencesReader(sequences, GroupReader(parts, [], widths, [f.name for f in plain]))

    def read_history(self, name: str, times_key_penalised: int = 1) -> HistoryReader:
        """One of the `seq_att_groups`."""
        return self._history(self.config(name, "seq_att_groups"), name, {}, times_key_penalised)

    def require_one_width(self, name: str, reader: GroupReader, why: str, way_out: str = "") -> int:
        """The width that all of a group's features have. `why` says what needs it."""
        usual = Counter(reader.widths).most_common(1)[0][0]
        widths = dict(zip(reader.names, reader.widths, strict=True))
        if odd := next((feature for feature, width in widths.items() if width != usual), None):
            raise self.config(name).error(
                f"{why}, so they need one embedding_dim.\n"
                f"Found {usual} for {reader.names[reader.widths.index(usual)]}, "
                f"but {widths[odd]} for {odd}.\nSet embedding_dim: {usual} on {odd}{way_out}."
            )
        return usual

    def _wide_width(self, config: View) -> int | None:
        if config.wide_deep == "DEEP":
            return None
        if self.wide_width is None:
            raise config.error("Set it to DEEP, since the model has no wide part.", "wide_deep")
        if config.wide_deep != "WIDE":
            raise config.error("Set it to WIDE or DEEP.", "wide_deep")
        if self.wide_width > MAX_EMBEDDING_DIM:
            cause = f"A WIDE group has a column for each class. Set {MAX_EMBEDDING_DIM:,} or fewer."
            raise self._model.error(cause, "num_class")
        return self.wide_width

    def _new_scope(self, name: str) -> str:
        self._scopes[name] += 1
        return name if self._scopes[name] == 1 else f"{name}_{self._scopes[name] - 1}"

    def _plain(
        self, features: list[Feature], wide_width: int | None
    ) -> tuple[list[nn.Module], dict[str, int], Reusable]:
        scope, wide, placement = self._new_scope("input_layer"), bool(wide_width), self.placement
        if not features:
            return [], {}, {}
        if self._sort_columns:
            features = sorted(features, key=lambda feature: placement.column_name(feature, wide))
        output = placement.add_output(features, scope, wide_width=wide_width)
        widths = {feature.name: placement.width_of(feature, wide_width) for feature in features}
        reusable = {
            name: (Values(output, slice(end - width, end)), width)
            for (name, width), end in zip(widths.items(), accumulate(widths.values()), strict=True)
        }
        return [Values(output)], widths, reusable

    def _steps(self, output: int) -> StepsReader:
        return StepsReader(output, self.placement.outputs[output].width)

    def _cut_steps(self, feature: Feature) -> StepsReader:
        scope, limit = f"input_layer/{feature.column}", self.placement.max_steps(feature)
        return self._steps(self.placement.add_output([feature], scope, bare=True, max_steps=limit))

    def _combined(self, feature: Feature) -> Pooled:
        scope = self._new_scope(self.placement.table_scope(feature))
        steps = self._steps(self.placement.add_output([feature], scope, bare=True))
        column = self.placement.column_name(feature)
        pooling = build_combiner(feature.config, steps.width, column, self._l2)
        penalty = self.placement.penalty if feature.is_embedded else 0.0
        return named(Pooled(steps, pooling, pooling.width, penalty), scope)

    def _listed(self, maps: list[View], field: str, *, sequences: bool) -> list[Feature]:
        listed = []
        for config in maps:
            for feature in self.features(config, field):
                if feature.is_sequence != sequences:
                    must = "must be" if sequences else "cannot be"
                    raise config.error(f'"{feature.name}" {must} a SequenceFeature.', field)
                listed.append(feature)
        return listed

    def _history(
        self, config: View, scope: str, reusable: Reusable, times_key_penalised: int = 1
    ) -> HistoryReader:
        maps, placement = config.require("seq_att_map"), self.placement
        keys, key_width = [], 0
        for feature in self._listed(maps, "key", sequences=False):
            if feature.name in reusable:
                key, width = reusable[feature.name]
            else:
                output = placement.add_output([feature], scope, times_penalised=times_key_penalised)
                key, width = Values(output), placement.width_of(feature)
            keys.append(key)
            key_width += width
        histories = self._listed(maps, "hist_seq", sequences=True)
        if not keys or not histories:
            raise config.error("Attention needs a key and a hist_seq.", "seq_att_map")
        for earlier in maps[:-1]:
            earlier.dismiss("EasyRec uses only that of the last seq_att_map", "aux_hist_seq")
        steps = self._steps(placement.add_output(histories, scope))
        auxiliary = [
            self._steps(placement.add_output([feature], scope, times_penalised=0))
            for feature in self._listed(maps[-1:], "aux_hist_seq", sequences=True)
        ]
        return HistoryReader(keys, key_width, steps, auxiliary)

    def _variational_dropout(self, group: str, widths: list[int]) -> nn.Module | None:
        if (config := self._model.get("variational_dropout")) is None:
            return None
        spans = [1] * sum(widths) if config.embedding_wise_variational_dropout else widths
        dropout = VariationalDropout(spans, number(config, "regularization_lambda", least=0))
        named(dropout.logit_p, "logit_p" if group == "all" else f"logit_p_{group}")
        return dropout
