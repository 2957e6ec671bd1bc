import re

import pytest
from limits import capped
from limits.stated import LIMITS, OTHERS, documented


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return capped.outcomes_of("stated", tmp_path_factory.mktemp("limits"))


def test_the_table_agrees_with_the_code():
    assert documented() == {name: limit.constant for name, limit in LIMITS.items()}


@pytest.mark.parametrize("name", [name for name, limit in LIMITS.items() if limit.job])
def test_a_job_works_at_a_limit_and_is_refused_just_past_it(outcomes, name):
    assert re.match(f"(?s)refused: .*{LIMITS[name].refusal}", outcomes[f"past {name}"])
    if LIMITS[name].is_cheap:
        assert outcomes[f"at {name}"] == "worked"


@pytest.mark.parametrize("name", OTHERS)
def test_nothing_else_runs_out_of_memory_or_time(outcomes, name):
    assert re.match(OTHERS[name][1], outcomes[name], re.DOTALL)


def test_an_absurd_number_works_or_gives_one_error(tmp_path):
    outcomes = capped.outcomes_of("absurd", tmp_path)
    assert len(outcomes) > 200
    assert not {name: it for name, it in outcomes.items() if it.startswith("failed")}
    for name in (
        "EasyRecModel.embedding_regularization = -1",
        "DeepFM.l2_regularization = nan",
        "FeatureConfig.max_val = nan",
        "CrossTower.cross_num = 4294967295",
        "DeepFM.wide_output_dim = 4294967295",
        "DatasetConfig.batch_size = 4294967295",
    ):
        field = name.split()[0].partition(".")[2]
        assert re.match(rf"refused: \S+\.{field}\b", outcomes[f"shardrec.{name}"])
