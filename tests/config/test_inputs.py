from datetime import datetime
from pathlib import Path

import pytest

from shardrec.config import get_input_path, parse_config, parse_time, set_input_path
from shardrec.errors import ConfigError


@pytest.mark.parametrize("role", ["train", "eval"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", 'ROLE_input_path: "new"'),
        ('parquet_ROLE_input: "old"', 'parquet_ROLE_input: "new"'),
        ('hive_ROLE_input { host: "h" }', 'hive_ROLE_input { host: "h" table_name: "new" }'),
        ('kafka_ROLE_input { topic: "old" }', 'kafka_ROLE_input { topic: "new" }'),
        ('datahub_ROLE_input { topic: "old" }', 'ROLE_input_path: "new"'),
        ('binary_ROLE_input { label_path: "old" }', 'ROLE_input_path: "new"'),
    ],
)
def test_setting_a_path_keeps_the_kind_of_input(role, before, after):
    config = parse_config(before.replace("ROLE", role))
    set_input_path(config, role, "new")
    assert config == parse_config(after.replace("ROLE", role))
    assert get_input_path(config, role) == "new"


def test_list_of_paths_joins_with_commas():
    config = parse_config("")
    assert get_input_path(config, "train") == ""
    set_input_path(config, "train", ["a.csv", Path("b*.csv")])
    assert config.train_input_path == "a.csv,b*.csv"


def test_input_that_cannot_take_the_paths_says_so():
    with pytest.raises(ConfigError, match="one table"):
        set_input_path(parse_config("hive_train_input {}"), "train", ["a", "b"])


def test_times_become_unix_seconds():
    local = datetime(2024, 1, 31, 23, 59, 1).timestamp()
    assert parse_time("20240131 23:59:01") == parse_time("2024-01-31T23:59:01") == local
    assert parse_time("1970-01-02T08:00:00+08:00") == 86400
    assert parse_time("1700000000") == parse_time(1700000000.5) == 1700000000


@pytest.mark.parametrize("time", ["", "soon", "20241331 00:00:00", "1701010100000", float("nan")])
def test_anything_else_is_not_a_time(time):
    with pytest.raises(ConfigError, match="not a time"):
        parse_time(time)
