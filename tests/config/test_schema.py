import json
import subprocess
import sys

import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet
from support import ROOT, SHARED, needs_shared

from shardrec.config.ledger import View
from shardrec.config.schema import EasyRecConfig
from shardrec.config.verdicts import VERDICTS

POOL = EasyRecConfig.DESCRIPTOR.file.pool
FIRST_OWN_NUMBER = 10000


def short(descriptor):
    return descriptor.full_name.removeprefix("shardrec.")


def inherited_fields(below=FIRST_OWN_NUMBER):
    """Every field that is reached from the root without passing through one of our own."""
    messages, fields = [EasyRecConfig.DESCRIPTOR], []
    for message in messages:
        for field in message.fields:
            if field.number < below:
                fields.append(field)
                child = field.message_type
                if child and child.file.package == "shardrec" and child not in messages:
                    messages.append(child)
    return fields


def rows(name):
    lines = (SHARED / "easyrec" / name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines[1:]]


def test_generated_code_is_current(tmp_path):
    pytest.importorskip("grpc_tools")
    protos = sorted((ROOT / "src/shardrec/config/schema").glob("*.proto"))
    output = tmp_path / "descriptors"
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'src'}", f"-o{output}"]
    subprocess.run([*command, *protos], check=True)

    def without_json_names(messages):  # protoc adds them to a descriptor set only.
        for message in messages:
            for field in message.field:
                field.ClearField("json_name")
            without_json_names(message.nested_type)

    compiled = FileDescriptorSet.FromString(output.read_bytes()).file
    assert len(compiled) == len(protos) > 0
    for file in compiled:
        without_json_names(file.message_type)
        assert file == type(file).FromString(POOL.FindFileByName(file.name).serialized_pb)


@needs_shared
def test_fields_are_easyrecs():
    ours = {short(field): field for field in inherited_fields()}
    theirs = {f"{row[0]}.{row[1]}": row[2:7] for row in rows("schema.tsv") if row[1]}
    assert ours.keys() == theirs.keys()
    for name, (number, label, kind, default, oneof) in theirs.items():
        field = ours[name]
        named_type = field.message_type or field.enum_type
        scalar_type = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        assert (short(named_type) if named_type else scalar_type) == kind, name
        assert (field.number, field.is_repeated) == (int(number), label == "repeated"), name
        assert getattr(field.containing_oneof, "name", "") == oneof, name
        assert (field.has_default_value, field.is_required) == (bool(default), False), name
        if default and field.enum_type:
            assert field.enum_type.values_by_number[field.default_value].name == default, name
        elif default:
            assert field.default_value == pytest.approx(json.loads(default)), name


@needs_shared
def test_enums_are_easyrecs_in_order():
    theirs = {}
    for enum, name, number in rows("enums.tsv"):
        theirs.setdefault(enum, []).append((name, int(number)))
    for enum, members in theirs.items():
        ours = POOL.FindEnumTypeByName(f"shardrec.{enum}").values
        assert [(one.name, one.number) for one in ours if one.number < FIRST_OWN_NUMBER] == members


def test_every_verdict_names_a_real_field():
    assert VERDICTS.keys() - {short(field) for field in inherited_fields(below=2**29)} == set()


def test_no_field_is_hidden_by_a_views_own_attribute():
    assert {field.name for field in inherited_fields()} & set(dir(View)) == set()


def test_importing_config_loads_no_heavy_library():
    code = "import sys, shardrec.config.ledger, shardrec.sharding; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    assert {b"numba", b"numpy", b"pyarrow", b"torch"} & set(loaded.split()) == set()
