"""What a config asks of the loop."""

from shardrec.config.ledger import View
from shardrec.sources import input_location
from shardrec.training.best import build_best_keeping
from shardrec.training.cache import Cache
from shardrec.training.delivery import DeliverySettings
from shardrec.training.early_stopping import build_early_stop
from shardrec.training.feed import Order, batch_size_of
from shardrec.training.fine_tuning import FineTuning
from shardrec.training.limits import Limits
from shardrec.training.retrieval.neural import read_task
from shardrec.training.strategies import explain_strategy


class Settings:
    """Every field that the loop honours, read before it starts so that the ledger is complete."""

    def __init__(self, root: View) -> None:
        train, export = root.require("train_config"), root.export_config
        root.require("data_config")
        self.order = Order(root)
        self.batch_size = batch_size_of(root)
        self.train_path = input_location(root, "train")
        self.eval_path = input_location(root, "eval")
        self.task = read_task(root, self.train_path, self.eval_path)
        self.evaluates = bool(self.eval_path or (self.task and self.task.holdout != "NONE"))
        self.cache = None if self.task else Cache(root)
        self.max_steps: int = train.num_steps
        self.rows_on_host: bool = train.place_embedding_on_cpu
        self.log_steps: int = train.log_step_count_steps
        self.summary_steps: int = train.save_summary_steps
        self.keep: int = train.keep_checkpoint_max
        root.eval_config.num_examples  # noqa: B018  `measure` reads it, after the ledger closes.
        self.eval_online: bool = root.eval_config.eval_online
        root.model_dir  # noqa: B018  The caller has opened it.
        if not (self.max_steps or self.order.epochs or self.order.is_endless):
            raise train.error(
                "Nothing would end the run. Set it, or data_config.num_epochs.", "num_steps"
            )
        explain_strategy(train)
        self.limits = Limits(root)
        self.fine_tuning = FineTuning(root) if train.fine_tune_checkpoint else None
        self.early_stop = build_early_stop(export)
        self.best = build_best_keeping(export, self.evaluates)
        self.delivery = DeliverySettings(root, bool(self.best))
        self.judged = bool(self.early_stop or self.best)
        """Whether evaluations decide something, so that they follow the steps and not the clock."""
        self.save_seconds: int = train.save_checkpoints_secs
        self.save_steps: int = train.save_checkpoints_steps
        if self.save_seconds and not (train.has("save_checkpoints_steps") or self.judged):
            self.save_steps = 0
        if self.early_stop and not (self.save_steps and self.evaluates):
            raise export.error(
                "Early stopping needs an evaluation at each checkpoint. Set eval_input_path, and"
                " train_config.save_checkpoints_steps above 0.",
                "enable_early_stop",
            )
