"""A sampler's item and edge files, made up to go with made-up rows."""

from pathlib import Path

from shardrec.config.expansion import features_in
from shardrec.config.schema import EasyRecConfig
from shardrec.workbench.checking.made_up_rows import made_up_rows

_ITEMS = 100


def make_up_graph(config: EasyRecConfig, rows: dict[str, list[str]], scratch: Path) -> None:
    """Write the files, and point the config's sampler at them."""
    data = config.data_config
    sampler = getattr(data, kind) if (kind := data.WhichOneof("sampler")) else None
    if sampler is None or not hasattr(sampler, "attr_fields"):
        return
    features = features_in(config)
    behind = {f.feature_name: f.input_names[0] for f in features if f.input_names}

    def column(side: str) -> list[str]:
        name = getattr(sampler, f"{side}_id_field") or getattr(config.retrieval, f"{side}_field")
        return rows[name if name in rows else behind[name]]

    def write(field: str, header: str, lines: list[str]) -> None:
        if getattr(sampler, field, ""):
            (path := scratch / field).write_text("\n".join([header, *lines, ""]), data.encoding)
            setattr(sampler, field, str(path))

    sampler.attr_delimiter = "\x1f"  # A made-up cell may hold the config's own.
    ids = list(dict.fromkeys([*column("item"), *map(str, range(1000, 1000 + _ITEMS))]))[:_ITEMS]
    values = made_up_rows(config, _ITEMS, seed=1)
    joined = map("\x1f".join, zip(*(values[name] for name in sampler.attr_fields), strict=True))
    items = [f"{item}\t1\t{attributes}" for item, attributes in zip(ids, joined, strict=True)]
    for field in ("input_path", "item_input_path"):
        write(field, "id:int64\tweight:float\tfeature:string", items)
    for field, ends in (("pos_edge_input_path", column("item")), ("hard_neg_edge_input_path", ids)):
        if hasattr(sampler, field):
            edges = [f"{user}\t{item}\t1" for user, item in zip(column("user"), ends, strict=False)]
            write(field, "userid:int64\titemid:int64\tweight:float", edges)
