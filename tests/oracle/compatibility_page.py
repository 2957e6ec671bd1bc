"""Rewrite the generated tables of docs/compatibility.md. Run it with no arguments."""

import json
import re
from collections import defaultdict
from pathlib import Path

from shardrec import load_config
from shardrec.config import to_text
from shardrec.config.verdicts import NO_EFFECT, UNSUPPORTED, VERDICTS
from shardrec.models.backbone.registry import LAYERS
from shardrec.models.registry import MODEL_CLASSES

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "compatibility.md"
GENERATED = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) + "\n"


def quoted(names):
    return ", ".join(f"`{name}`" for name in names)


def verdicts(kind, heading):
    fields = defaultdict(list)
    for field, verdict in VERDICTS.items():
        if verdict.kind == kind:
            fields[verdict.text].append(field)
    return table(("fields", heading), [(quoted(names), text) for text, names in fields.items()])


def proofs(field, known):
    """What the parity cases prove of each of the `known` values of a config field."""
    cases = defaultdict(list)
    for file in sorted(ROOT.glob("tests/data/models/*/expected.json")):
        text = to_text(load_config(file.with_name("pipeline.config")))
        for name in set(re.findall(rf'\b{field}: "(\w+)"', text)):
            cases[name].append(json.loads(file.read_text()))
    rows = []
    for name in sorted(known.keys() & cases.keys(), key=str.lower):
        trained = any("train_first_batch" in case for case in cases[name])
        makers = any(case.get("implementation") == "alibaba/EasyRec" for case in cases[name])
        rows.append((f"`{name}`", "yes", "yes" * trained, "yes" * makers))
    header = (f"`{field}`", "outputs and metrics", "losses and gradients", "from the source")
    unproven = quoted(sorted(known.keys() - cases.keys()))
    return table(header, rows) + f"\nImplemented, with no such case: {unproven}.\n" * bool(unproven)


def current_page():
    sections = {
        "models": proofs("model_class", MODEL_CLASSES),
        "layers": proofs("class_name", LAYERS),
        UNSUPPORTED: verdicts(UNSUPPORTED, "why, and the way out"),
        NO_EFFECT: verdicts(NO_EFFECT, "why"),
    }
    page = PAGE.read_text(encoding="utf-8")
    return GENERATED.sub(lambda match: f"{match[1]}\n{sections[match[2]]}\n{match[3]}", page)


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
