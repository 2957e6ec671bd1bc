import numpy as np
import pytest
from google.protobuf import text_format
from support import golden

from shardrec.config.ledger import Ledger
from shardrec.config.schema import LearningRate
from shardrec.config.verdicts import UNSUPPORTED
from shardrec.errors import ConfigError
from shardrec.training.schedules import build_schedule


def schedule(text):
    ledger = Ledger(text_format.Parse(text, LearningRate()))
    built = build_schedule(ledger.root)
    assert [finding for finding in ledger.findings() if finding.kind == UNSUPPORTED] == []
    return built


@pytest.mark.parametrize(
    "case", [c for c in golden("schedules") if "error" not in c], ids=lambda c: c["schedule"]
)
def test_rates_equal_easyrec(case):
    rates = schedule(case["config"])(np.array(case["steps"]))
    assert rates.dtype == np.float64
    np.testing.assert_allclose(rates, case["learning_rates"], rtol=1e-5, atol=3e-9)


def test_a_burn_in_of_no_steps_is_skipped():
    rates = schedule(
        "exponential_decay_learning_rate { initial_learning_rate: 1 decay_steps: 2"
        " decay_factor: 0.5 burnin_learning_rate: 0.1 }"
    )
    assert rates(np.arange(5)).tolist() == [1, 1, 0.5, 0.5, 0.25]


def test_a_cosine_that_is_all_warm_up_stays_finite():
    rates = schedule(
        "cosine_decay_learning_rate { learning_rate_base: 1 total_steps: 2 warmup_steps: 2"
        " warmup_learning_rate: 0 }"
    )
    assert rates(np.arange(4)).tolist() == [0, 0.5, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "No schedule is set"),
        ("constant_learning_rate { learning_rate: -1 }", r"\.learning_rate\n.*not -1"),
        ("constant_learning_rate { learning_rate: nan }", "not nan"),
        ("exponential_decay_learning_rate { decay_steps: 0 }", "decay_steps\n.*above 0"),
        ("manual_step_learning_rate {}", "schedule is empty"),
        ("manual_step_learning_rate { schedule { step: 0 } }", "above 0, not 0"),
        (
            "manual_step_learning_rate { schedule { step: 9 } schedule { step: 4 } }",
            r"schedule\[1\].step\n.*above 9, not 4",
        ),
        ("cosine_decay_learning_rate { total_steps: 168 }", "warmup_steps is 10000"),
        ("cosine_decay_learning_rate { warmup_learning_rate: 1 }", "more than learning_rate_base"),
        ("poly_decay_learning_rate { learning_rate_base: 1 power: 1 }", "total_steps\n"),
        ("transformer_learning_rate { learning_rate_base: 1 }", "hidden_size\n"),
    ],
)
def test_a_senseless_schedule_names_its_field(text, message):
    with pytest.raises(ConfigError, match=message):
        schedule(text)
