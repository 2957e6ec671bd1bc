"""What each of EasyRec's `train_distribute` strategies becomes. The launcher decides, not it."""

from shardrec.config.ledger import View

_ONE_MACHINE = "Run `shardrec train --nproc N`, with a process for each GPU."
_MANY_MACHINES = "Start the workers with `torchrun ... -m shardrec train`, or --nproc on one host."
_SERVERS = (
    "The workers take the parameter servers' place: each holds a share of every large table, and"
    " all updates are synchronous."
)
_MIRRORS = (
    "Dense weights and small tables are mirrored, by all-reduce. Large tables are sharded, unless"
    " train_config.replicated_rows is raised."
)
_SHARDS = "Large tables are sharded by row, over all-to-all, and dense weights are all-reduced."

_MAPPINGS = {
    "NoStrategy": (_SERVERS, _MANY_MACHINES),
    "PSStrategy": (_SERVERS, _MANY_MACHINES),
    "MirroredStrategy": (_MIRRORS, _ONE_MACHINE),
    "CollectiveAllReduceStrategy": (_MIRRORS, _MANY_MACHINES),
    "ExascaleStrategy": (_MIRRORS, _MANY_MACHINES),
    "MultiWorkerMirroredStrategy": (_MIRRORS, _MANY_MACHINES),
    "HorovodStrategy": (_MIRRORS, _MANY_MACHINES),
    "SokStrategy": (_SHARDS, _MANY_MACHINES),
    "EmbeddingParallelStrategy": (_SHARDS, _MANY_MACHINES),
}


def explain_strategy(train: View) -> None:
    if (strategy := train.get("train_distribute")) is not None:
        train.dismiss(f"For {strategy}: {' '.join(_MAPPINGS[strategy])}", "train_distribute")
