"""What the builders of one head share: the data's labels and columns, and the names given out."""

from torch import nn

from shardrec.config.checked import dismiss, number
from shardrec.config.expansion import features_in
from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.heads.terms import TaskSpace
from shardrec.layers.naming import named


class HeadContext:
    def __init__(self, root: View, scope: str = "") -> None:
        """`scope` is what EasyRec puts before the names of learned loss weights."""
        self._root = root
        self._scope = scope
        self._taken: set[str] = set()

    def label(self, owner: View, field: str, width: int = 1) -> str:
        """The label that a field names, checked to hold `width` numbers a row."""
        name, labels = owner.require(field), list(self._root.data_config.label_fields)
        if name not in labels:
            raise owner.error(
                f'"{name}" is not in data_config.label_fields. {suggest(name, labels)}', field
            )
        return self._label_at(labels.index(name), owner, width)

    def task_label(self, owner: View, position: int) -> str:
        """A task's `label_name`, or else the label field at the task's position."""
        if owner.has("label_name"):
            return self.label(owner, "label_name")
        count = len(self._root.data_config.label_fields)
        if position >= count:
            raise owner.error(
                f"With no label_name this takes label field {position + 1}, but data_config lists"
                f" {count}. Add the label's column to data_config.label_fields, or set label_name."
            )
        return self._label_at(position, owner, 1)

    def _label_at(self, position: int, owner: View, width: int) -> str:
        data = self._root.data_config
        name, widths = data.label_fields[position], list(data.label_dim)
        found = widths[position] if position < len(widths) else 1
        if found != width:
            raise owner.error(
                f'This needs {width} number(s) a row from the label "{name}", but its'
                f" data_config.label_dim is {found}. Change label_dim, or name another label."
            )
        return name

    def label_scaling(self, label: str) -> tuple[float, float]:
        """The label's `label_mean` and `label_scale`."""
        for field in self._root.data_config.input_fields:
            if field.raw.input_name == label:
                return number(field, "label_mean"), number(field, "label_scale", above=0)
        return 0, 1

    def column(self, owner: View, field: str) -> str:
        """The input column that a field names, directly or by the name of a feature made of it."""
        name = owner.require(field)
        config = self._root.raw  # A look-up honours none of the fields that it passes.
        columns = [column.input_name for column in config.data_config.input_fields]
        if name in columns:
            return name
        for feature in features_in(config):
            if feature.feature_name == name and len(feature.input_names) == 1:
                return feature.input_names[0]
        raise owner.error(
            f'"{name}" is not in data_config.input_fields. {suggest(name, columns)}', field
        )

    def task_spaces(self, owner: View, label_field: str | None = None) -> list[TaskSpace]:
        indicators: list[str | tuple[str, str]] = []
        if label_field and owner.has(label_field):
            indicators.append(self.label(owner, label_field))
        pair = ("task_space_indicator_name", "task_space_indicator_value")
        if all(owner.has(field) for field in pair):
            indicators.append((self.column(owner, pair[0]), owner.task_space_indicator_value))
        else:
            dismiss(owner, f"It takes both {pair[0]} and {pair[1]} to mark a task space.", *pair)
        fields = ("in_task_space_weight", "out_task_space_weight")
        if not indicators:
            dismiss(owner, "No task space indicator is set.", *fields)
            return []
        inside, outside = (number(owner, field, least=0) for field in fields)
        return [TaskSpace(indicator, inside, outside) for indicator in indicators]

    def remark_on_sample_weights(self, owner: View) -> None:
        if self._root.data_config.has("sample_weight"):
            owner.remark("Sample weights apply to this loss. EasyRec ignores them here.")

    def loss_name(self, name: str, owner: View) -> str:
        unique = self._claim(name)
        if unique != name:
            owner.remark(
                f'Another loss is named "{name}", so this one is "{unique}". Both count;'
                " EasyRec keeps only the last."
            )
        return unique

    def name_weight(self, parameter: nn.Parameter, name: str, scoped: bool = True) -> None:
        named(parameter, self._claim(f"/{self._scope if scoped else ''}{name}"))

    def _claim(self, name: str) -> str:
        unique, count = name, 0
        while unique in self._taken:
            count += 1
            unique = f"{name}_{count}"
        self._taken.add(unique)
        return unique
