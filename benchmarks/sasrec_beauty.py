"""SASRec on Amazon Beauty: each user's last item is held out, and all items are ranked.

    python benchmarks/sasrec_beauty.py Beauty.txt FOLDER [--validation] [FLAGS OF shardrec train]

Beauty.txt is data/Beauty.txt of github.com/aHuiWang/CIKM2020-S3Rec: a user and its items a line.
Choose settings with --validation, which drops the last item and holds out the one before it.
The same command resumes a run that was stopped.
"""

import argparse
import subprocess
import sys
from pathlib import Path

CONFIG = Path(__file__).parent / "workloads" / "sasrec_beauty.config"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validation", action="store_true")
    options, flags = parser.parse_known_args()
    folder = options.folder / ("validation" if options.validation else "test")
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["user,item,time\n"]
    for user, *items in map(str.split, options.data.read_text().splitlines()):
        kept = items[:-1] if options.validation else items
        lines += [f"{user},{item},{time}\n" for time, item in enumerate(kept)]
    (rows := folder / "rows.csv").write_text("".join(lines))
    paths = f"--train_input_path={rows}", f"--model_dir={folder / 'model'}"
    command = sys.executable, "-m", "shardrec", "train", str(CONFIG), "--continue_train", "--json"
    sys.exit(subprocess.call([*command, *paths, *flags]))


if __name__ == "__main__":
    main()
