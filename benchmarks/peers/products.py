"""Time a twin's matrix products alone: those of one step, forward and backward, replayed."""

import json
import time

import torch
from plain import Tables, read_arguments
from torch.utils._python_dispatch import TorchDispatchMode
from twins import TWINS

SECONDS = 3
aten = torch.ops.aten


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.products: list[tuple] = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        if operation.overloadpacket in (aten.mm, aten.addmm, aten.bmm):
            left, right = (factor.detach() for factor in arguments[-2:])
            self.products.append((left, right, torch.empty_like(result)))
        return result


def main() -> None:
    arguments, start = read_arguments()
    model = TWINS[arguments.workload](start, Tables).train()
    batch = model.pack(start["train"][0])
    with Recorder() as recorder:
        model.loss(model(batch)[0], batch).backward()

    def replay() -> None:
        for left, right, out in recorder.products:
            torch.matmul(left, right, out=out)

    with torch.no_grad():
        replay()
        began, steps = time.perf_counter(), 0
        while (seconds := time.perf_counter() - began) < SECONDS:
            replay()
            steps += 1
    print(json.dumps({"samples_per_second": steps * batch["size"] / seconds}))


if __name__ == "__main__":
    main()
