import pytest


@pytest.fixture
def expect(shardrec, project):
    assert shardrec("import-checkpoint", "pipeline.config", "adam", "--model_dir", "m").status == 0
    return lambda *flags: shardrec("predict", "m", "--input_path", "rows.csv", "--expect", *flags)


@pytest.fixture
def table(project):
    """EasyRec's header and rows, in the order of the input."""
    parts = [(project / f"scores/part-{n}.csv").read_text().splitlines() for n in (0, 1)]
    rows = [line for pair in zip(parts[0][1:], parts[1][1:], strict=True) for line in pair]
    return [line.split("\x01") for line in (parts[0][0], *rows)]


def write(project, table, separator="\x01", end="\n", encoding="utf-8"):
    text = "".join(separator.join(cells) + end for cells in table)
    (project / "theirs.csv").write_bytes(text.encode(encoding))
    return "theirs.csv"


@pytest.mark.parametrize("path", ["scores", "scores_with_commas", "scores_with_commas/part-0.csv"])
def test_easyrecs_own_output_matches(expect, path):
    result = expect(path, "--json")
    assert result.status == 0
    comparison = result.json["expect"]
    assert (comparison["rows"], comparison["not_compared"]) == (32, [])
    assert len(comparison["largest_difference"]) == 7


@pytest.mark.parametrize("separator", ["\t", ";", "|", "::", " "])
def test_any_separator_and_a_windows_file(expect, project, table, separator):
    assert expect(write(project, table, separator, "\r\n\r\n", "utf-8-sig")).status == 0


def test_a_retyped_header(expect, project, table):
    table[0] = [f" {name.upper()} " for name in table[0]]
    assert len(expect(write(project, table), "--json").json["expect"]["largest_difference"]) == 7


def test_one_column_of_vectors(expect, project, table):
    assert expect(write(project, [cells[:1] for cells in table])).status == 0


def test_the_worst_rows_come_first(expect, project, table):
    column = table[0].index("probs_1")
    for row, shift in ((4, 0.01), (9, 0.3), (30, float("nan"))):
        table[row][column] = str(float(table[row][column]) + shift)
    result = expect(write(project, table), "--json", "--output_path", "ours.csv")
    assert result.status == 1
    worst = result.json["expect"]["worst"]
    assert [(one["row"], one["output"]) for one in worst] == [(n, "probs_1") for n in (30, 9, 4)]
    assert worst[1]["place"] == "theirs.csv, line 10"
    assert result.json["expect"]["largest_difference"]["probs_1"] == pytest.approx(0.3, abs=1e-5)
    assert len((project / "ours.csv").read_text().splitlines()) == 33
    assert "2 of 32 rows differ" in expect("theirs.csv", "--tolerance", "0.1").out
    assert expect("theirs.csv", "--output_cols", "logits").status == 0


@pytest.mark.parametrize("rows", [0, 31, 33])
def test_another_number_of_rows_is_a_mismatch(expect, project, table, rows):
    result = expect(write(project, [*table, table[1]][: 1 + rows]))
    assert result.status == 1
    assert f"EasyRec's output has {rows}." in result.out


def test_a_vector_of_another_length_is_a_mismatch(expect, project, table):
    table[2][0] = "[0.5, 0.5]"
    result = expect(write(project, table))
    assert result.status == 1
    assert "logits is 3 value(s), and EasyRec gave 2" in result.out


def test_columns_that_the_model_lacks_are_named(expect, project, table):
    table[0][1] = "feature_user"
    assert "Not compared: feature_user" in expect(write(project, table)).out


def test_a_file_with_nothing_to_compare_is_refused(expect, project, table):
    result = expect(write(project, table[1:]))
    assert result.status == 2
    assert "theirs.csv, line 1: names none of the outputs" in result.err
