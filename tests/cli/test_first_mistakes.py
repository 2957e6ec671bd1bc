"""What a newcomer is likely to type, and the way out that it gets."""

import pytest
from support import status_of


@pytest.mark.parametrize(
    ("arguments", "way_out"),
    [
        ("train rows.csv", "shardrec init"),
        ("train my.config --num_steps 10", "--train_config.num_steps=VALUE"),
        ("trian my.config --train_config.num_steps=10", "Did you mean 'train'"),
        ("train my.config --train_confg.num_steps=10", "Did you mean train_config"),
        ("check my.config --batch-size=10", "--data_config.batch_size=VALUE"),
    ],
)
def test_the_error_gives_the_way_out(arguments, way_out, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("click,user\n1,u1\n")
    assert status_of(arguments.split()) == 2
    assert way_out in capsys.readouterr().err
