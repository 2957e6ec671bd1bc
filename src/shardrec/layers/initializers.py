"""First values for dense weights, by Keras's names and rules."""

import math

import torch
from torch import nn

from shardrec.errors import ConfigError
from shardrec.memory import has_room

# The deviation of a unit normal cut at two deviations, which variance scaling makes up for.
TRUNCATED_DEVIATION = 0.87962566103423978

_VARIANCES = {
    "glorot": lambda fan_in, fan_out: 2 / (fan_in + fan_out),
    "he": lambda fan_in, fan_out: 2 / fan_in,
    "lecun": lambda fan_in, fan_out: 1 / fan_in,
}
_FIXED = {
    "zeros": nn.init.zeros_,
    "ones": nn.init.ones_,
    "random_uniform": lambda values: values.uniform_(-0.05, 0.05),
    "random_normal": lambda values: values.normal_(0, 0.05),
    "truncated_normal": lambda values: nn.init.trunc_normal_(values, 0, 0.05, -0.1, 0.1),
    "orthogonal": nn.init.orthogonal_,
}
INITIALIZERS = [*_FIXED, *(f"{rule}_{law}" for rule in _VARIANCES for law in ("uniform", "normal"))]


def parameter(*shape: int, initializer: str = "glorot_uniform") -> nn.Parameter:
    """A new weight. Its last two axes are the inputs and the outputs, as in TensorFlow."""
    if not has_room(2 * 4 * math.prod(shape)):  # Its gradient or its stored values will follow.
        size = " x ".join(f"{one:,}" for one in shape)
        raise ConfigError(
            f"model_config\n  The network cannot fit in memory: there is no room for its weight of "
            f"{size}.\n  Make its layers narrower or fewer."
        )
    values = torch.empty(shape)
    if initializer in _FIXED:
        return nn.Parameter(_FIXED[initializer](values))
    window = math.prod(shape[:-2])
    fans = (shape[-2] * window, shape[-1] * window) if len(shape) > 1 else (values.numel(),) * 2
    rule, law = initializer.split("_")
    deviation = math.sqrt(_VARIANCES[rule](*fans))
    if law == "uniform":
        return nn.Parameter(values.uniform_(-math.sqrt(3) * deviation, math.sqrt(3) * deviation))
    deviation /= TRUNCATED_DEVIATION
    return nn.Parameter(nn.init.trunc_normal_(values, 0, deviation, -2 * deviation, 2 * deviation))
