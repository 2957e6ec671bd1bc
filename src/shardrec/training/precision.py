"""`train_config.precision`: bf16 only where the processor has it and a short timing agrees."""

import logging
import time
from collections.abc import Callable

import torch

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.models.model import Model

logger = logging.getLogger("shardrec")

PRECISIONS = ("fp32", "bf16", "bf16_forced")
_INSTRUCTIONS = ("avx512_bf16", "amx_bf16", "bf16")  # The last is Arm's.
_TIMED_ROUNDS = 3


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in _INSTRUCTIONS)


class Precision:
    """That of the dense layers in training."""

    def __init__(self, train: View, model: Model) -> None:
        if (asked := train.precision) not in PRECISIONS:
            raise train.error(f'There is no "{asked}". {suggest(asked, PRECISIONS)}', "precision")
        self._model, self._may_choose, self._is_bf16 = model, asked == "bf16", asked != "fp32"
        self.chosen: str | None = None
        """What "bf16" has come to in this run. Checkpoints keep it."""

    def autocast(self) -> torch.autocast:
        return torch.autocast(self._model.device.type, torch.bfloat16, enabled=self._is_bf16)

    def resume(self, chosen: str | None) -> None:
        if self._may_choose and chosen:
            self.chosen, self._is_bf16 = chosen, chosen == "bf16"
            logger.info("Going on in %s, as this run chose at its start", chosen)

    def choose(self, rehearse: Callable[[], None]) -> None:
        """Before the first step, which `rehearse` takes without a trace. All ranks choose alike."""
        if self.chosen or not self._may_choose:
            return
        objection = self._objection(rehearse)
        self.chosen, self._is_bf16 = "fp32" if objection else "bf16", not objection
        if objection:
            logger.warning(
                "Training in fp32: %s. To insist, give --precision bf16_forced.", objection
            )

    def _objection(self, rehearse: Callable[[], None]) -> str | None:
        device, ranks = self._model.device, self._model.ranks
        if ranks.any(not has_bf16(device)):
            return f"the {'GPU' if device.type == 'cuda' else 'processor'} has no bf16 instructions"
        if device.type == "cuda":
            return None
        rounds = [
            [self._seconds(rehearse, is_bf16) for is_bf16 in (False, True)]
            for _ in range(1 + _TIMED_ROUNDS)
        ]
        # The first round loads kernels, and a busy machine only ever adds time.
        fp32, bf16 = ranks.sum([min(times) for times in zip(*rounds[1:], strict=True)])
        return f"a step takes {bf16 / fp32:.2f} times as long in bf16" if bf16 >= fp32 else None

    def _seconds(self, rehearse: Callable[[], None], is_bf16: bool) -> float:
        self._is_bf16, start = is_bf16, time.perf_counter()
        rehearse()
        return time.perf_counter() - start
