"""The blocks that bring features in: `input_layer`, `raw_input` and `embedding_layer`."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from shardrec.config.checked import chance
from shardrec.config.ledger import Ledger, View
from shardrec.config.schema.layers_pb2 import InputLayer
from shardrec.errors import suggest
from shardrec.layers.group import Group, Steps
from shardrec.layers.naming import numbered
from shardrec.layers.normalization import BatchNorm, LayerNorm
from shardrec.models.backbone.program import Node, Recorder
from shardrec.models.backbone.raw_inputs import embedding_reader, raw_reader
from shardrec.models.backbone.values import Fields, Value, joined, stacked
from shardrec.models.context import Context
from shardrec.models.placement import MAX_EMBEDDING_DIM
from shardrec.models.readers import GroupReader, SequencesReader

_LIST, _STACK, _BOTH = _FORMS = (
    "only_output_feature_list",
    "only_output_3d_tensor",
    "output_2d_tensor_and_feature_list",
)
_ADJUSTMENTS = ("do_batch_norm", "do_layer_norm", "dropout_rate", "feature_dropout_rate")
_LAYER_NORM_EPSILON = 1e-12


class GroupNorms(nn.Module):
    """EasyRec normalises the joined features and the listed ones with separate weights."""

    def __init__(self, whole: nn.Module, each: Sequence[nn.Module]) -> None:
        super().__init__()
        self.whole, self.each = whole, nn.ModuleList(each)


class GroupInput(nn.Module):
    """A feature group in one of the `_FORMS`, or else joined, after its norms and dropout."""

    def __init__(
        self,
        widths: Sequence[int],
        form: str | None,
        norms: GroupNorms | None,
        dropout: float,
        feature_dropout: float,
    ) -> None:
        super().__init__()
        self.widths, self.form, self.norms = widths, form, norms
        self.dropout, self.feature_dropout = dropout, feature_dropout

    def forward(self, group: Group) -> Value:
        kept = None
        if self.training and self.feature_dropout:  # One draw serves the whole batch.
            kept = functional.dropout(group.joined.new_ones(len(self.widths)), self.feature_dropout)
        if self.form is None:
            return self._joined(group, kept)
        if self.norms is None:
            listed = group.listed()
        else:
            pairs = zip(self.norms.each, group.features(), strict=True)
            listed = joined([norm(feature) for norm, feature in pairs])
        fields = Fields(self._dropped(listed, kept, self.widths), self.widths)
        if self.form == _BOTH:
            return self._joined(group, kept), fields
        return fields if self.form == _LIST else stacked(fields)

    def _joined(self, group: Group, kept: Tensor | None) -> Tensor:
        if kept is not None and group.listing:
            kept = kept[kept.new_tensor(group.listing).argsort()]
        x = group.joined if self.norms is None else self.norms.whole(group.joined)
        return self._dropped(x, kept, group.widths)

    def _dropped(self, x: Tensor, kept: Tensor | None, widths: Sequence[int]) -> Tensor:
        if kept is not None:
            x = x * kept.repeat_interleave(kept.new_tensor(widths, dtype=torch.int64))
        return functional.dropout(x, self.dropout) if self.training and self.dropout else x


def _steps_and_target(concatenated: bool, group: tuple[list[Steps], Group | None]) -> Value:
    """The sequences, the lengths of the first, and the other features."""
    sequences, plain = group
    lengths = sequences[0].lengths
    if not concatenated:
        return [steps.values for steps in sequences], lengths, plain.features() if plain else []
    longest = max(steps.values.shape[1] for steps in sequences)
    padded = [steps.resized(longest).values for steps in sequences]
    return joined(padded), lengths, plain.listed() if plain else None


def _wide_width(blocks: Sequence[View]) -> int | None:
    width = None
    for block in blocks:
        if block.raw.input_layer.HasField("wide_output_dim"):
            own = block.input_layer.wide_output_dim
            if not 0 < own <= MAX_EMBEDDING_DIM or width not in (None, own):
                cause = f"Give all blocks one wide_output_dim, of 1 to {MAX_EMBEDDING_DIM:,}."
                raise block.error(cause, "input_layer")
            width = own
    return width


class Inputs:
    """The main blocks and each package read a group once, into tables of their own."""

    def __init__(self, context: Context, recorder: Recorder) -> None:
        self._context, self._groups, self._recorder = context, context.groups, recorder
        backbone = context.model.backbone
        blocks = [block for owner in (backbone, *backbone.packages) for block in owner.blocks]
        self._groups.wide_width = _wide_width(blocks)
        self.embedding_blocks = [b.path for b in blocks if b.which("layer") == "embedding_layer"]
        self._read: dict[tuple[str, ...], tuple[nn.Module, Node]] = {}
        self._norms: dict[tuple[str, str, bool], GroupNorms] = {}

    def block(self, owner: View, block: View, scope: str, reset: View | None) -> Node:
        """`owner` is the backbone or the package that the block is in."""
        kind, entries = block.which("layer"), block.inputs
        if len(entries) != 1 or not (name := entries[0].feature_group_name):
            raise block.error(f"{kind} takes one input, which is a feature_group_name.", "inputs")
        if name not in self._groups:
            known = suggest(
                name, [group.group_name for group in self._context.model.raw.feature_groups]
            )
            raise block.error(f'No feature group is named "{name}". {known}', "inputs")
        reason = f"a block with {kind} takes its group as it is; move this to a block after it"
        for field in ("input_slice", "input_fn", "ignore_input"):
            entries[0].dismiss(reason, field)
        for field in ("extra_input_fn", "layers", "merge_inputs_into_list", "input_concat_axis"):
            block.dismiss(reason, field)
        if kind == "input_layer":
            if reset:  # These settings are for the package's other calls.
                for field in (*_FORMS, *_ADJUSTMENTS):
                    getattr(block.input_layer, field)
            return self.group(owner, block, name, reset or block.input_layer)
        if (key := (block.path,)) not in self._read:
            if kind == "raw_input":
                reader = raw_reader(self._context, name)
            else:
                number = self.embedding_blocks.index(block.path)
                table = f"{scope}/{block.name}/embedding{f'_{number}' if number else ''}"
                reader = embedding_reader(self._context, name, block.embedding_layer, table)
            self._read[key] = reader, self._recorder.read(reader)
        return self._read[key][1]

    def group(self, owner: View, block: View, name: str, config: View | None) -> Node:
        config = config or Ledger(InputLayer()).root
        by_steps = config.output_seq_and_normal_feature
        if (key := (owner.path, name, str(by_steps))) not in self._read:
            new = self._groups.read_sequences(name) if by_steps else self._groups.read(name)
            self._read[key] = new, self._recorder.read(new)
        reader, node = self._read[key]
        if isinstance(reader, SequencesReader):
            if not reader.names:
                cause = f'The group "{name}" has no SequenceFeature. List one, or unset this.'
                raise config.error(cause, "output_seq_and_normal_feature")
            for field in (*_FORMS, *_ADJUSTMENTS):
                config.dismiss("output_seq_and_normal_feature is set", field)
            split = partial(_steps_and_target, config.concat_seq_feature)
            return self._recorder.call(block, split, node)
        assert isinstance(reader, GroupReader)
        config.dismiss("it is for output_seq_and_normal_feature", "concat_seq_feature")
        forms = [form for form in _FORMS if getattr(config, form)]
        form = forms[0] if forms else None
        for other in forms[1:]:
            config.dismiss(f"{form} is set, and is used instead", other)
        if form == _STACK:
            self._groups.require_one_width(name, reader, f"{_STACK} stacks these features")
        norms = self._group_norms(owner, name, config, reader)
        rates = chance(config, "dropout_rate"), chance(config, "feature_dropout_rate")
        result = self._recorder.call(block, GroupInput(reader.widths, form, norms, *rates), node)
        if not (form or norms or any(rates)):
            self._recorder.whole_groups[result.slot] = node
        return result

    def _group_norms(
        self, owner: View, name: str, config: View, reader: GroupReader
    ) -> GroupNorms | None:
        by_batch, by_layer = config.do_batch_norm, config.do_layer_norm
        if by_batch and by_layer:
            raise config.error("Set do_batch_norm or do_layer_norm, not both.")
        if (by_batch or by_layer) and (owner.path, name, by_batch) not in self._norms:
            scopes = [f"{name}_features", *(f"{name}f_{i}" for i in range(len(reader.widths)))]
            whole, *each = (
                numbered(BatchNorm(width), "/batch_normalization")
                if by_batch
                else numbered(LayerNorm(width, _LAYER_NORM_EPSILON), f"/{scope}")
                for scope, width in zip(scopes, [reader.width, *reader.widths], strict=True)
            )
            self._norms[owner.path, name, by_batch] = GroupNorms(whole, each)
        return self._norms[owner.path, name, by_batch] if by_batch or by_layer else None
