"""`shardrec tune`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from shardrec.cli import config_flags as flags
from shardrec.cli.arguments import Device, Json, option
from shardrec.errors import InputError, in_config_file


def tune(
    context: typer.Context,
    config: flags.Config = None,
    pipeline_config_path: flags.ConfigPath = None,
    space: Annotated[
        str | None, option("space", "Values by edit path, as JSON. By default, from the config.")
    ] = None,
    trials: Annotated[int, option("trials", "In all, earlier ones included. By default, 30.")] = 30,
    metric: Annotated[
        str | None, option("metric", 'Such as "auc", or "auc_a,auc_b" for a mean.')
    ] = None,
    direction: Annotated[
        str | None, option("direction", "maximize or minimize. By default, as suits the metric.")
    ] = None,
    jobs: Annotated[int, option("jobs", "Trials to run at once. By default, 1.")] = 1,
    threads: Annotated[
        int | None, option("threads", "For each trial. By default, the cores shared out.")
    ] = None,
    device: Device = None,
    seed: Annotated[int | None, option("seed", "For the search and for each trial.")] = None,
    no_prune: Annotated[bool, option("no_prune", "Run each trial to its end.")] = False,
    refit: Annotated[
        bool, option("refit", "Also write refit.config, which trains on the evaluation rows too.")
    ] = False,
    overwrite: Annotated[bool, option("overwrite", "Replace the model_dir's search.")] = False,
    model_dir: flags.ModelDirPath = None,
    train_input_path: flags.TrainPaths = None,
    eval_input_path: flags.EvalPaths = None,
    edit_config_json: flags.Edits = None,
    as_json: Json = False,
) -> None:
    """Search for better settings of a config.

    The best are written as best.config in the model_dir. Run it again to go on with the search.
    """
    if trials < 1 or not (0 < jobs <= 1024 and 0 < (1 if threads is None else threads) <= 1024):
        raise InputError("--trials takes a number above 0; --jobs and --threads, 1 to 1024.")
    from shardrec.config import load_config
    from shardrec.config.files import source_text
    from shardrec.workbench.tuning.goal import Goal
    from shardrec.workbench.tuning.terms import Terms
    from shardrec.workbench.tuning.tune import BEST, REFIT, tune
    from shardrec.workbench.tuning.worker import Resources

    path = flags.config_path(config, pipeline_config_path)
    edits = flags.edits_of(context, edit_config_json)
    if seed is not None:
        edits = flags.in_order(edits, {"train_config.seed": seed})
    # Edits come before expansion, but after an fg.json has given the features.
    expanded = bool(load_config(path, expand=False).fg_json_path)
    loaded = flags.read_config(path, edits, model_dir, train_input_path, eval_input_path, expanded)
    with in_config_file(path):
        study = tune(
            Terms.of(loaded, space, Goal.of(loaded, metric, direction)),
            source_text(path),
            trials=trials,
            resources=Resources(jobs, threads, device),
            prune=not no_prune,
            refit=refit,
            overwrite=overwrite,
        )
    best, file = study.best, Path(loaded.model_dir, BEST)
    assert best is not None
    if as_json:
        print(json.dumps({"best_config": str(file), "best": asdict(best), **asdict(study)}))
        return
    print(
        f"Trial {best.number} is the best of {len(study.trials)}: {study.metric} {best.value:.4f}"
    )
    if not best.parameters:
        print("  It is the config as it was.")
    for key, value in best.parameters.items():
        print(f"  {key}: {value}")
    print(f"To train it: shardrec train {file}")
    if refit:
        print(f"On the evaluation rows too: shardrec train {file.with_name(REFIT)}")
