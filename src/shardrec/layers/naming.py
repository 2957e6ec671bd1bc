"""EasyRec's names for a network's variables, by which checkpoints store them.

A variable's name is the scopes of the modules above it and then its attribute's name, joined by
slashes. A module with no scope adds nothing, and a scope that starts with `/` drops those above.
So stored names do not change when the code's classes and attributes do.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import TypeVar

from torch import Tensor, nn

Named = TypeVar("Named", bound=nn.Module | Tensor)
_tickets = itertools.count()


def named(owner: Named, scope: str) -> Named:
    """Give a module its scope, or a variable a name in place of its attribute's."""
    vars(owner).update(_scope=scope, _ticket=None)
    return owner


def numbered(owner: Named, scope: str) -> Named:
    """Name as TensorFlow does by default: `scope`, `scope_1`, ... in order of creation."""
    vars(owner).update(_scope=scope, _ticket=next(_tickets))
    return owner


def variables(network: nn.Module) -> dict[str, Tensor]:
    """Every parameter and persistent buffer, by name. One that is shared has its first name."""
    owners = [*network.modules(), *network.parameters(), *network.buffers()]
    scopes = {id(owner): vars(owner).get("_scope") for owner in owners}
    counted = [owner for owner in owners if vars(owner).get("_ticket") is not None]
    seen = Counter[str]()
    for owner in sorted(counted, key=lambda owner: vars(owner)["_ticket"]):
        scope = vars(owner)["_scope"]
        scopes[id(owner)] = f"{scope}_{seen[scope]}" if seen[scope] else scope
        seen[scope] += 1

    def within(outer: str, scope: str | None) -> str:
        if not scope:
            return outer
        return scope[1:] if scope[0] == "/" else f"{outer}/{scope}" if outer else scope

    def walk(module: nn.Module, outer: str) -> Iterator[tuple[str, Tensor]]:
        here = within(outer, scopes[id(module)])
        own = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
        for attribute, tensor in own:
            if attribute not in module._non_persistent_buffers_set:
                yield within(here, scopes[id(tensor)] or attribute), tensor
        for child in module.children():
            yield from walk(child, here)

    found: dict[str, Tensor] = {}
    taken = set()
    for name, tensor in walk(network, ""):
        if id(tensor) not in taken:
            if name in found:
                raise NameError(name)
            found[name] = tensor
            taken.add(id(tensor))
    return found
