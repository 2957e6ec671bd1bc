import numpy as np
import torch

from shardrec.heads.base import Text
from shardrec.serving.columns import text_column


def test_vectors_are_written_as_printf_would():
    random = np.random.default_rng(0)
    values = np.float32(random.normal(size=(50, 3, 4)) * 10.0 ** random.integers(-8, 9, (50, 3, 4)))
    values[0, 0] = 0, 1e-6, 0.5**7, 3 * 0.5**7  # The last two lie halfway between two results.
    expected = [
        "|".join(",".join(f"{x:z.6f}" for x in part) for part in row) for row in values.tolist()
    ]
    assert text_column(Text(torch.from_numpy(values), "|,")).to_pylist() == expected


def test_numbers_too_large_for_six_decimals_keep_their_value():
    values = torch.tensor([[torch.inf, 1.5], [torch.nan, -(2.0**70)]])
    first, second = text_column(Text(values)).to_pylist()
    assert first == "inf,1.500000"
    np.testing.assert_equal(np.array(second.split(","), float), [np.nan, -(2.0**70)])


def test_padded_steps_are_left_out():
    values = torch.tensor([[1.23456, 0.00123456, 0.0], [9, 9, 9], [123456.0, 9, 9]]).unsqueeze(2)
    text = Text(values, ";,", torch.tensor([3, 0, 1]), digits=4)
    assert text_column(text).to_pylist() == ["1.235;0.001235;0", "", "123500"]
