"""Print the tables for the results of `train_speed.py`, and draw their chart.

python benchmarks/train_report.py RESULTS.json [CHART.svg]
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import median

PEERS = {
    "shardrec": "shardrec",
    "plain": "plain PyTorch",
    "shardrec_lazy": "shardrec, lazy Adam",
    "torchrec": "TorchRec with FBGEMM",
    "products": "matrix products alone",
    "easyrec": "EasyRec",
    "easyrec_lazy": "EasyRec, lazy Adam",
}
TITLES = {
    "deepfm": "DeepFM",
    "dlrm": "DLRM",
    "din": "DIN",
    "mmoe": "MMoE",
    "two_tower": "two towers",
}
COLUMNS = {
    "samples_per_second": ("samples/s", "{:,.0f}".format),
    "lead": ("shardrec's lead", "{:.2f}x".format),
    "first_step_seconds": ("first step", "{:.1f} s".format),
    "peak_bytes": ("peak memory", lambda size: f"{size / 1e9:.2f} GB"),
    "auc": ("AUC", "{:.4f}".format),
    "auc_moving": ("AUC, moving statistics", "{:.4f}".format),
}
Rows = dict[tuple[str, str], dict]


def medians(runs: list[dict], by: str) -> Rows:
    """Over the rounds. A lead is taken within its round, since a machine's speed drifts."""
    rate = "samples_per_second"
    ours = {(r["workload"], r["round"]): r.get(rate) for r in runs if r[by] == "shardrec"}
    cells = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if rate in run and (own := ours.get((run["workload"], run["round"]))):
            run = run | {"lead": own / run[rate]}
        for key in run.keys() & {*COLUMNS, "not_run"}:
            cells[run["workload"], run[by]][key].append(run[key])
    return {
        cell: {key: own[0] if key == "not_run" else median(own) for key, own in values.items()}
        for cell, values in cells.items()
    }


def table(rows: Rows, heading: str) -> str:
    columns = {key: how for key, how in COLUMNS.items() if any(key in r for r in rows.values())}
    lines = [["workload", heading, *(title for title, _ in columns.values())]]
    for (workload, name), row in rows.items():
        cells = [show(row[key]) if key in row else "" for key, (_, show) in columns.items()]
        if "not_run" in row:
            cells[:1] = [f"not run: {row['not_run']}".replace("|", "/")]
        lines.append([TITLES[workload], PEERS.get(name, name), *cells])
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def report(results: dict) -> str:
    parts = [(results["runs"], "peer", "trainer"), (results["limits"], "case", "shardrec")]
    return "\n\n".join(table(medians(runs, by), heading) for runs, by, heading in parts if runs)


def chart(results: dict) -> str:
    """Each trainer's samples a second as a bar, to the scale of its workload's fastest."""
    rates = defaultdict(dict)
    for (workload, peer), row in medians(results["runs"], "peer").items():
        if "samples_per_second" in row and peer != "shardrec_lazy":
            rates[workload][peer] = row["samples_per_second"]
    shapes, y = [], 4
    for workload, own in rates.items():
        y += 26
        title = f"{TITLES[workload]}, samples a second"
        shapes.append(f'<text x="180" y="{y - 6}" font-weight="bold">{title}</text>')
        for peer, rate in sorted(own.items(), key=lambda pair: -pair[1]):
            width = 460 * rate / max(own.values())
            fill = {"shardrec": "#0b62d6", "products": "#dde1e6"}.get(peer, "#8d96a0")
            shapes += [
                f'<text x="172" y="{y + 12}" text-anchor="end">{PEERS[peer]}</text>',
                f'<rect x="180" y="{y}" width="{width:.1f}" height="15" fill="{fill}"/>',
                f'<text x="{186 + width:.1f}" y="{y + 12}">{rate:,.0f}</text>',
            ]
            y += 19
    size = f'width="720" height="{y + 10}"'
    font = 'font-family="sans-serif" font-size="13" fill="#1f2328"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path, nargs="?")
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text(encoding="utf-8"))
    print(report(results))
    if arguments.chart:
        arguments.chart.write_text(chart(results), encoding="utf-8")


if __name__ == "__main__":
    main()
