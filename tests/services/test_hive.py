"""Tables of a real HiveServer2, which writes their files itself."""

import socket
import struct
import threading
import uuid

import pytest
from services import clicks, servers
from services.clicks import FIELDS, ROWS

import shardrec
from shardrec.config import edit, parse_config
from shardrec.config.ledger import Ledger
from shardrec.errors import ConfigError, DataError, InputError, RetryableError
from shardrec.sources import Field, Layout, input_location, open_source, windows
from shardrec.sources.cells import TYPES
from shardrec.sources.hive.catalog import read_description

DATABASE = f"shop_{uuid.uuid4().hex[:8]}"
COLUMNS = ", ".join(f"`{name}` {kind}" for name, kind in list(FIELDS.items())[:-1])
COLUMNS = COLUMNS.replace("INT32", "INT").replace("INT64", "BIGINT")
ODD = "a b:c'); DROP TABLE odd; --/`\\${x}%"
BOTH = ("train", "eval")
WITH_ROWS = "FROM lines WHERE day IS NOT NULL"  # Spark takes the header for a row.
TOWERS = """
model_config {
  model_class: "DSSM" loss_type: SOFTMAX_CROSS_ENTROPY
  feature_groups { group_name: "user" feature_names: "user" }
  feature_groups { group_name: "item" feature_names: "item" }
  dssm { user_tower { dnn { hidden_units: 4 } } item_tower { dnn { hidden_units: 4 } } }
}
"""


class Hive:
    def __init__(self, port, cursor):
        self.port, self.run = port, cursor.execute

    def edits(self, table, kind="HiveInput", roles=("train",)):
        settings = {
            "host": servers.HOST,
            "port": self.port,
            "database": DATABASE,
            "table_name": table,
        }
        fields = {f"hive_{role}_input.{k}": v for role in roles for k, v in settings.items()}
        return {"data_config.input_type": kind} | fields

    def read(self, table, *names):
        root = Ledger(edit(parse_config(""), self.edits(table))).root
        layout = Layout({name: Field(name, TYPES["STRING"], "") for name in names}, "HiveInput")
        found = windows(open_source(layout, input_location(root, "train"), names), batch_size=9)
        return [tuple(row.values()) for window in found for row in window.table.to_pylist()]


@pytest.fixture(scope="module")
def hive(hive_port, tmp_path_factory):
    """`lines` is a table over a file of ours, with a header. The others are copied from it."""
    from impala.dbapi import connect

    folder = tmp_path_factory.mktemp("lines")
    cells = [{name: "\\N" if v is None else v for name, v in row.items()} for row in ROWS]
    (folder / "rows").write_text("a header\n" + clicks.text(cells), encoding="utf-8")
    login = {"auth_mechanism": "PLAIN", "user": "test", "password": "test"}
    with connect(servers.HOST, hive_port, **login) as connection, connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {DATABASE}")
        cursor.execute(f"USE {DATABASE}")
        cursor.execute("SET hive.exec.dynamic.partition.mode=nonstrict")
        cursor.execute(
            f"CREATE EXTERNAL TABLE lines ({COLUMNS}, day STRING) ROW FORMAT DELIMITED FIELDS "
            f"TERMINATED BY '\\t' STORED AS TEXTFILE LOCATION '{folder}' "
            "TBLPROPERTIES ('skip.header.line.count'='1')"
        )
        yield Hive(hive_port, cursor)


def gives_the_files_model(edits, from_file, folder):
    result = clicks.train(folder, edits)
    return clicks.scores(folder) == from_file.scores and result.metrics == from_file.metrics


def test_an_external_text_table_gives_the_files_model(hive, from_file, tmp_path):
    assert gives_the_files_model(hive.edits("lines", roles=BOTH), from_file, tmp_path)


@pytest.mark.parametrize(
    ("form", "kind"), [("TEXTFILE", "HiveInput"), ("PARQUET", "HiveParquetInput")]
)
def test_partitions_with_arrays_give_the_files_model(hive, from_file, tmp_path, form, kind):
    columns = COLUMNS.replace("`tags` STRING", "tags ARRAY<STRING>, unused MAP<STRING, INT>")
    hive.run(f"CREATE TABLE {form}_days ({columns}) PARTITIONED BY (day STRING) STORED AS {form}")
    hive.run(
        f"INSERT INTO {form}_days SELECT click, `user`, item, price, vector, split(tags, '[|]'), "
        f"map('a', 1), history, likes, day {WITH_ROWS}"
    )
    edits = hive.edits(f"{DATABASE}.{form}_days", kind, BOTH)
    assert gives_the_files_model(edits, from_file, tmp_path)
    second = [(str(row["item"]), "0102") for row in ROWS if row["day"] == "0102"]
    assert hive.read(f"{form}_days/day=0102", "Item", "day") == second
    with pytest.raises(DataError, match=r"no such partition\. Did you mean day=0102"):
        hive.read(f"{form}_days/day=102", "item")


def test_a_packed_column_gives_the_files_model(hive, from_file, tmp_path):
    cells = ", ".join(f"nvl(string(`{name}`), '')" for name in list(FIELDS)[1:])
    hive.run(
        f"CREATE TABLE packed STORED AS TEXTFILE AS SELECT item AS spare, "
        f"concat_ws('\\t', {cells}) AS features, click {WITH_ROWS}"
    )
    edits = hive.edits("packed", "HiveRTPInput", BOTH)
    selected = {"data_config.selected_cols": "click, features"}
    assert gives_the_files_model(edits | selected, from_file, tmp_path)
    with pytest.raises(DataError, match="there is no column feature, which"):
        clicks.train(tmp_path / "other", edits | {"data_config.selected_cols": "click,feature"})


def test_a_partition_has_any_value_and_lies_anywhere(hive, tmp_path):
    hive.run(
        "CREATE TABLE odd (`order` STRING) PARTITIONED BY (k STRING, h INT) STORED AS TEXTFILE"
    )
    hive.run(
        f"INSERT INTO odd VALUES ('first', string(X'{ODD.encode().hex()}'), 1), ('none', NULL, 1)"
    )
    (tmp_path / "rows").write_text("elsewhere\n")
    hive.run(f"ALTER TABLE odd ADD PARTITION (k='z', h=2) LOCATION '{tmp_path}'")
    expected = [("none", "", "1"), ("first", ODD, "1"), ("elsewhere", "z", "2")]
    assert hive.read("odd", "order", "k", "h") == expected
    assert hive.read("odd/h=2", "order") == [("elsewhere",)]
    escaped = ODD.replace("%", "%25").replace("/", "%2F")
    assert hive.read(f"odd/k={escaped}", "order") == [("first",)]


def two_towers(folder, edits, more):
    config = clicks.config(folder, edits)
    config.ClearField("model_config")
    config.ClearField("eval_config")
    config.MergeFrom(parse_config(TOWERS))
    config.MergeFrom(parse_config(more))
    shardrec.train(config, threads=1)
    return shardrec.load(folder).predict(ROWS).to_pylist()


def test_a_samplers_table_is_read_like_its_file(hive, tmp_path):
    items = [(item, 1 + item % 3, f"{item}") for item in range(20)]
    values = ", ".join(map(str, items))
    hive.run("CREATE TABLE items (id BIGINT, weight FLOAT, feature STRING) STORED AS TEXTFILE")
    hive.run(f"INSERT INTO items VALUES {values}")
    lines = ["id:int64\tweight:float\tfeature:string", *("\t".join(map(str, i)) for i in items)]
    (tmp_path / "items.tsv").write_text("\n".join(lines))

    def scores(name, path):
        sampler = f'num_sample: 5 item_id_field: "item" attr_fields: "item" input_path: "{path}"'
        more = f"data_config {{ negative_sampler {{ {sampler} }} }}"
        return two_towers(tmp_path / name, hive.edits("lines"), more)

    assert scores("table", f"{DATABASE}.items") == scores("file", tmp_path / "items.tsv")


@pytest.mark.parametrize("block", ["", 'retrieval { user_field: "day" item_field: "item" }'])
def test_negatives_and_catalogues_come_from_a_table_too(hive, from_file, tmp_path, block):
    more = (
        block + 'data_config { negative_sampler_from_data { num_sample: 5 item_id_field: "item" } }'
    )
    expected = two_towers(tmp_path / "file", {"train_input_path": str(from_file.file)}, more)
    assert two_towers(tmp_path / "table", hive.edits("lines"), more) == expected


@pytest.mark.parametrize(
    ("statement", "table", "cause"),
    [
        (None, "absent", "absent.* cannot be found"),
        (None, "lines/day=0101", "day is no partition key"),
        (None, "lines", "there is no column a\\."),
        ("CREATE VIEW seen AS SELECT 1 AS a", "seen", "is a view. Copy it"),
        ("CREATE TABLE bare (a INT) STORED AS PARQUET", "bare", "no file can be seen"),
        ("CREATE TABLE orc STORED AS ORC AS SELECT 1 AS a", "orc", "only text and Parquet"),
    ],
)
def test_what_cannot_be_read_is_refused(hive, statement, table, cause):
    if statement:
        hive.run(statement)
    with pytest.raises(DataError, match=cause):
        hive.read(table, "a")


def edits_for(port, table):
    settings = {"host": servers.HOST, "port": port, "table_name": table}
    return {f"hive_train_input.{name}": value for name, value in settings.items()}


@pytest.mark.parametrize("table", ["t; DROP TABLE t", "a`b", "a.b.c", "t/day", "data/train.csv"])
def test_a_name_that_is_no_table_is_refused(table):
    with pytest.raises(ConfigError, match=r"table_name\n.* is not a table"):
        input_location(Ledger(clicks.config("unused", edits_for(1, table))).root, "train")


def test_a_server_that_is_down_fails_a_run_and_not_a_dry_run(tmp_path):
    with servers.refusing_port() as port:
        edits = edits_for(port, "t") | {"data_config.input_type": "HiveInput"}
        assert shardrec.check(clicks.config(tmp_path, edits), dry_run=True, threads=1).ok
        with pytest.raises(RetryableError, match="Check the host and the port"):
            clicks.train(tmp_path, edits)


def test_a_refused_login_is_not_worth_retrying(tmp_path):
    def refuse():
        with listener.accept()[0] as link:
            link.sendall(struct.pack(">BI", 3, len(cause)) + cause)  # SASL's status BAD.
            while link.recv(1000):
                pass

    pytest.importorskip("impala")
    cause = b"Unsupported mechanism type PLAIN"
    with socket.create_server((servers.HOST, 0)) as listener:
        threading.Thread(target=refuse, daemon=True).start()
        edits = edits_for(listener.getsockname()[1], "t") | {"data_config.input_type": "HiveInput"}
        with pytest.raises(InputError, match=r"the login is refused.*Unsupported mechanism"):
            clicks.train(tmp_path, edits)


def test_apache_hives_padded_layout_is_understood():
    rows = [
        ("# col_name            ", "data_type           ", "comment             "),
        ("", None, None),
        ("location            ", "string              ", ""),
        ("", None, None),
        ("# Partition Information", None, None),
        ("# col_name            ", "data_type           ", "comment             "),
        ("dt                  ", "string              ", ""),
        ("# Detailed Table Information", None, None),
        ("Location:           ", "file:/warehouse/t", None),
        ("# Storage Information", None, None),
        ("SerDe Library:      ", "LazySimpleSerDe", None),
        ("Storage Desc Params:", None, None),
        ("", "field.delim         ", "\\t                  "),
    ]
    found = read_description(rows)
    assert found[:4] == ("/warehouse/t", "LazySimpleSerDe", {"location": "string"}, {"dt": None})
    assert found.settings["field.delim"] == "\t"
