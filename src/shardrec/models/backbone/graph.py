"""Builds the network that `model_config.backbone` describes."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from torch import nn

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.models.backbone.expressions import function_of, slice_of
from shardrec.models.backbone.inputs import Inputs
from shardrec.models.backbone.order import INPUT_KINDS, Order
from shardrec.models.backbone.program import Node, Program, Recorder, blaming
from shardrec.models.backbone.stages import Stages
from shardrec.models.backbone.values import Value, joined, merged
from shardrec.models.context import Context

MAX_NESTING = 40


class Backbone(NamedTuple):
    readers: list[nn.Module]
    module: Program
    """Called with what each of the readers gives."""
    example: Value
    """The module's result on an example batch: a tensor, or with `output_blocks` a list."""


def build_backbone(context: Context) -> Backbone:
    return _Graph(context).build()


@dataclass
class _Run:
    """One pass through the main blocks or through a package's."""

    config: View
    blocks: dict[str, View]
    scope: str
    given: Node | None = None
    """The package's input."""
    reset: View | None = None
    """Stands in for each `input_layer` of the package."""
    results: dict[str, Node] = field(default_factory=dict)


def _by_name(configs: list[View]) -> dict[str, View]:
    by_name: dict[str, View] = {}
    for config in configs:
        if by_name.setdefault(config.require("name"), config) is not config:
            raise config.error("Another one has this name. Rename one of them.", "name")
    return by_name


def _listed(*values: Value) -> list[Value]:
    return list(values)


class _Graph:
    def __init__(self, context: Context) -> None:
        self._config: View = context.model.require("backbone")
        self._groups = [group.group_name for group in context.model.raw.feature_groups]
        self._recorder = Recorder(context.groups.placement.outputs)
        self._inputs = Inputs(context, self._recorder)
        self._stages = Stages(context, self._recorder)
        self._packages = _by_name(self._config.packages)
        self._main = _Run(self._config, _by_name(self._config.require("blocks")), "backbone")
        self._called: set[str] = set()
        self._active: list[View] = []

    def build(self) -> Backbone:
        config, output = self._config, self._run(self._main)
        if config.has("top_mlp"):
            output = self._stages.top_mlp(config, self._recorder.call(config, joined, output))
        for name in self._packages.keys() - self._called:
            self._packages[name].dismiss("no block uses this package")
        self._stages.number_unnamed(len(self._inputs.embedding_blocks))
        self._recorder.program.output_slot = output.slot
        return Backbone(self._recorder.readers, self._recorder.program, output.example)

    def _run(self, run: _Run) -> Node:
        config, order = run.config, Order(run.blocks, self._groups)
        leaves = order.leaves()
        for name, package in self._packages.items() if run is self._main else ():
            own = {block.name for block in package.raw.blocks}
            for entry in (entry for block in package.raw.blocks for entry in block.inputs):
                if entry.block_name in run.blocks and entry.block_name not in own:
                    order.add_edge(entry.block_name, name)
        for name in order.names():
            if name in run.blocks or (name in self._groups and name not in self._packages):
                self._result(run, name, config)
        if config.has("output_blocks"):
            config.dismiss("output_blocks is set, and is used instead", "concat_blocks")
            outputs = [self._output(run, name, "output_blocks") for name in config.output_blocks]
            return self._recorder.call(config, _listed, *outputs)
        outputs = [self._output(run, n, "concat_blocks") for n in config.concat_blocks or leaves]
        return self._merged(config, -1, outputs)

    def _output(self, run: _Run, name: str, field: str) -> Node:
        if name not in run.results:
            raise run.config.error(
                f'No block is named "{name}". {suggest(name, run.blocks)}', field
            )
        return run.results[name]

    def _merged(self, block: View, axis: int, nodes: list[Node]) -> Node:
        if len(nodes) == 1:
            return nodes[0]
        return self._recorder.call(block, partial(merged, axis), *nodes)

    def _result(self, run: _Run, name: str, asker: View) -> Node:
        """The output of a block, or of a feature group that has no block of that name."""
        if name in run.results:
            return run.results[name]
        if (block := run.blocks.get(name)) is None:
            run.results[name] = self._inputs.group(run.config, asker, name, run.reset)
            return run.results[name]
        if block.path in (paths := [active.path for active in self._active]):
            cycle = [active.name for active in (*self._active[paths.index(block.path) :], block)]
            raise block.error(f"It takes its own output: {' needs '.join(cycle)}. Break the cycle.")
        if len(paths) > MAX_NESTING:
            raise block.error(f"Packages and blocks nest more than {MAX_NESTING} deep here.")
        self._active.append(block)
        with blaming(block):
            run.results[name] = self._block(run, block)
        self._active.pop()
        return run.results[name]

    def _block(self, run: _Run, block: View) -> Node:
        kind, entries = block.which("layer"), block.require("inputs")
        if kind in INPUT_KINDS:
            return self._inputs.block(run.config, block, run.scope, run.reset)
        has_own_scope = kind and not block.has("layers")
        scope = f"{run.scope}/{block.name}_input" if has_own_scope else run.scope
        nodes = [self._input(run, block, entry, scope) for entry in entries]
        if not (taken := [node for node in nodes if node]):
            raise block.error("Every input is ignored. Unset ignore_input on one.", "inputs")
        if block.merge_inputs_into_list:
            block.dismiss("merge_inputs_into_list is set", "input_concat_axis")
            node = self._recorder.call(block, _listed, *taken)
        else:
            node = self._merged(block, block.input_concat_axis, taken)
        return self._stages.of_block(
            block, self._through(block, block, "extra_input_fn", node), run.scope
        )

    def _through(self, block: View, config: View, field: str, node: Node) -> Node:
        if not config.has(field):
            return node
        compiled = slice_of if field == "input_slice" else function_of
        return self._recorder.call(block, compiled(config, field), node)

    def _input(self, run: _Run, block: View, entry: View, scope: str) -> Node | None:
        node = self._source(run, block, entry, scope)
        if entry.ignore_input:
            for unused in ("input_slice", "input_fn"):
                entry.dismiss("ignore_input is set", unused)
            return None
        node = self._through(block, entry, "input_slice", node)
        return self._through(block, entry, "input_fn", node)

    def _source(self, run: _Run, block: View, entry: View, scope: str) -> Node:
        if not (kind := entry.which("name")) or not (name := getattr(entry, kind)):
            raise entry.error(
                "Set feature_group_name, block_name, package_name or use_package_input: true."
            )
        if kind == "package_name":
            given = None
            if source := entry.package_input:
                if source in run.blocks or source in run.results:
                    given = self._result(run, source, block)
                else:
                    given = self._package(entry, "package_input", scope)
                given = self._through(block, entry, "package_input_fn", given)
            return self._package(entry, kind, scope, given, entry.get("reset_input"))
        for unused in ("package_input", "package_input_fn", "reset_input"):
            entry.dismiss("it is for an input with a package_name", unused)
        if kind == "use_package_input":
            if run.given is None:
                cause = (
                    "There is none here. Use it in a package, and set package_input on its call."
                )
                raise entry.error(cause, kind)
            return run.given
        is_group = kind == "feature_group_name"
        if name in run.blocks or name in run.results or (is_group and name in self._groups):
            return self._result(run, name, block)
        if name in self._main.blocks or name in self._main.results:
            return self._result(self._main, name, block)
        what, known = ("feature group", self._groups) if is_group else ("block", [*run.blocks])
        raise entry.error(f'No {what} is named "{name}". {suggest(name, known)}', kind)

    def _package(
        self,
        entry: View,
        field: str,
        scope: str,
        given: Node | None = None,
        reset: View | None = None,
    ) -> Node:
        if (package := self._packages.get(name := getattr(entry, field))) is None:
            known = [*self._packages, *(self._main.blocks if field == "package_input" else ())]
            raise entry.error(f'There is no "{name}". {suggest(name, known)}', field)
        self._called.add(name)
        blocks = _by_name(package.require("blocks"))
        return self._run(_Run(package, blocks, f"{scope}/{name}", given, reset))
