"""`shardrec tune`: from a config to a study and `best.config`."""

import copy
import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shardrec import stores
from shardrec.config import edit, get_input_path, save, set_input_path
from shardrec.config.redaction import cut_at_secret, without_secrets
from shardrec.config.rewriting import save_like
from shardrec.config.schema import EasyRecConfig
from shardrec.errors import ConfigError, InputError, RetryableError
from shardrec.extras import require_extra
from shardrec.workbench.tuning.study import Study, Trial, opened, read_study
from shardrec.workbench.tuning.terms import Terms
from shardrec.workbench.tuning.worker import Resources

logger = logging.getLogger("shardrec")

BEST, REFIT = "best.config", "refit.config"


def tune(
    terms: Terms,
    original: str,
    *,
    trials: int,
    resources: Resources,
    prune: bool,
    refit: bool,
    overwrite: bool,
) -> Study:
    """`original` is the config's text, whose comments the results keep."""
    require_extra("optuna", "tune")
    from shardrec.workbench.tuning.search import Search

    config, folder = terms.config, Path(terms.config.model_dir)
    if not config.model_dir or stores.is_remote(config.model_dir):
        raise ConfigError("model_dir\n  Set it to a local folder to keep the search in.")
    if refit := refit or (folder / REFIT).exists():  # It must not fall behind best.config.
        _on_all_rows(config)  # Any refusal comes before the search.
    with _locked(folder):
        with opened(folder) as storage:
            search = Search(terms, storage, folder, overwrite)
            logger.info("To %s: %s", terms.goal.direction, terms.goal.metric)
            search.run(trials, resources, prune)
        study = read_study(folder)
        assert study is not None
        if study.best is None:
            raise InputError(f"Every trial failed. The first: {study.trials[0].failure}")
        best = _config_of(study.best, terms)
        _save(original, best, folder / BEST)
        if refit:
            best = _on_all_rows(best)
            best.model_dir = str(folder / "refit")
            # The same steps, so that a schedule of learning rates keeps its meaning.
            best.train_config.num_steps = study.best.step or 0
            _save(original, best, folder / REFIT)
    return study


def _save(original: str, config: EasyRecConfig, file: Path) -> None:
    """If the text may hold a secret, even in a comment, none of it is kept."""
    hidden = without_secrets(config)
    if hidden == config and cut_at_secret(original) == original:
        save_like(original, config, file)
    else:
        save(hidden, file)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".search.lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            cause = "another search is using it. For trials side by side, give that one --jobs."
            raise RetryableError(f"{folder}: {cause}") from None
        yield


def _config_of(trial: Trial, terms: Terms) -> EasyRecConfig:
    config = edit(copy.deepcopy(terms.config), trial.parameters)
    config.model_dir = str(Path(config.model_dir, "tuned"))  # The folder may hold an untuned run.
    if trial.step and trial.step < max(trial.intermediate_values):
        config.train_config.num_steps = trial.step
    return config


def _on_all_rows(best: EasyRecConfig) -> EasyRecConfig:
    config, export = copy.deepcopy(best), best.export_config
    if config.HasField("retrieval"):
        raise InputError("With a retrieval block, --refit is replaced by holdout: NONE.")
    if evaluation := get_input_path(config, "eval"):
        set_input_path(config, "train", [get_input_path(config, "train"), evaluation])
    config.ClearField("eval_path")
    config.data_config.ClearField("holdout")
    if export.enable_early_stop:
        config.export_config.enable_early_stop = False
    if export.exporter_type == "best":
        config.export_config.exporter_type = "final"
    return config
