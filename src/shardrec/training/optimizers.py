"""The config's optimizers, and which variables each one trains."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from torch import Tensor

from shardrec.config.checked import number
from shardrec.config.ledger import View
from shardrec.embedding.optimizers import Adagrad, Adam, Ftrl, Momentum, Optimizer, RmsProp
from shardrec.training.patterns import searcher
from shardrec.training.schedules import Schedule, build_schedule


def _fraction(config: View, field: str) -> float:
    if not 0 <= (value := getattr(config, field)) < 1:
        raise config.error(f"It is {value:g}. Set it from 0 to below 1.", field)
    return value


def _above_zero(schedule: Schedule, config: View) -> Schedule:
    """FTRL divides by its rate, so a step at 0 would turn every weight that it touches into NaN."""

    def rates(steps: np.ndarray) -> np.ndarray:
        if not (found := schedule(steps)).all():
            raise config.error(
                f"It is 0 at step {steps[found == 0][0] + 1}, and FTRL divides by it.\n"
                "Keep it above 0, or end the run before that step.",
                "learning_rate",
            )
        return found

    return rates


def build_optimizer(choice: View) -> Optimizer:
    if (kind := choice.which("optimizer")) is None:
        raise choice.error("Choose an optimizer, such as adam_optimizer.")
    config, kind = getattr(choice, kind), kind.removesuffix("_optimizer")
    schedule = build_schedule(config.require("learning_rate"))
    weight_decay = _fraction(config, "weight_decay") if kind.endswith("w") else 0.0
    if kind.startswith("momentum"):
        return Momentum(schedule, _fraction(config, "momentum_optimizer_value"), weight_decay)
    if kind == "adagrad":
        return Adagrad(schedule, number(config, "initial_accumulator_value", above=0))
    if kind == "rms_prop":
        inertia, decay = _fraction(config, "momentum_optimizer_value"), _fraction(config, "decay")
        return RmsProp(schedule, inertia, decay, number(config, "epsilon", above=0))
    if kind == "ftrl":
        return Ftrl(
            _above_zero(schedule, config),
            number(config, "initial_accumulator_value", above=0),
            number(config, "learning_rate_power", most=0),
            *(number(config, f"{name}_reg", least=0) for name in ("l1", "l2", "l2_shrinkage")),
        )
    if "async" in kind:
        config.remark("Only Alibaba's TensorFlow has it. Lazy Adam takes its place.")
    lazy = kind not in ("adam", "adamw")
    beta1, beta2 = _fraction(config, "beta1"), _fraction(config, "beta2")
    return Adam(schedule, beta1, beta2, lazy, weight_decay)


def _aged(optimizer: Optimizer, age: int) -> Optimizer:
    """Adam as it corrects the bias of moments that have seen `age` steps before the first."""
    if not (age and isinstance(optimizer, Adam)):
        return optimizer
    schedule, correction = optimizer.schedule, optimizer.correction
    return replace(optimizer, schedule=lambda t: schedule(t) * correction(t + age) / correction(t))


def _average_decay(choice: View) -> float | None:
    if not choice.use_moving_average:
        return None
    choice.remark(
        "Evaluation and checkpoints use averages of the dense variables. Tables are not averaged."
        " EasyRec never uses its averages.",
        "use_moving_average",
    )
    return _fraction(choice, "moving_average_decay")


class Assignment:
    """Gives each variable its optimizer by its name, or None if it is frozen."""

    def __init__(self, root: View, adam_age: int = 0) -> None:
        self._train = train = root.require("train_config")
        choices = train.require("optimizer_config")
        self._is_wide_and_deep = root.model_config.model_class == "WideAndDeep"
        if len(choices) > 2 + self._is_wide_and_deep:
            cause = "Give one, or two: for the tables and for the rest. WideAndDeep takes three."
            raise train.error(cause, "optimizer_config")
        built = [build_optimizer(choice) for choice in choices]
        self._schedules = [optimizer.schedule for optimizer in built]
        self.optimizers = [_aged(optimizer, adam_age) for optimizer in built]
        self._decays = dict(zip(self.optimizers, map(_average_decay, choices), strict=True))
        self.table_gradient_scale = 1.0
        if choices[0].has(field := "embedding_learning_rate_multiplier"):
            self.table_gradient_scale = number(choices[0], field, least=0)
        for later in choices[1:]:
            later.dismiss("As in EasyRec, only that of the first optimizer counts.", field)
        try:
            self._frozen = {pattern: searcher(pattern) for pattern in train.freeze_gradient}
        except ValueError as error:
            raise train.error(str(error), "freeze_gradient") from None
        self._unmatched = set(self._frozen)

    def optimizer_of(self, name: str) -> Optimizer | None:
        # TensorFlow's names end in ":0", and a pattern may count on that.
        if matching := {it for it, search in self._frozen.items() if search(f"{name}:0")}:
            self._unmatched -= matching
            return None
        if not (name.startswith("input_layer") or "/embedding_weights" in name):
            return self.optimizers[-1]
        is_deep = self._is_wide_and_deep and not name.startswith("input_layer/")
        return self.optimizers[min(is_deep, len(self.optimizers) - 1)]

    def rates(self, step: int) -> list[float]:
        """Each optimizer's learning rate, as scheduled."""
        return [float(schedule(np.array([step]))[0]) for schedule in self._schedules]

    def decays(self, variables: Mapping[str, Tensor]) -> dict[str, float]:
        """The decay of each variable that has a moving average, batch norm's statistics too."""
        decays = {}
        for name, value in variables.items():
            optimizer = self.optimizer_of(name) if value.is_floating_point() else None
            if optimizer and (decay := self._decays[optimizer]) is not None:
                decays[name] = decay
        return decays

    def check_patterns(self) -> None:
        """Once every variable is assigned: report the patterns that froze nothing."""
        for pattern in self._frozen:
            if pattern in self._unmatched:
                self._train.remark(f'"{pattern}" matches no variable.', "freeze_gradient")
