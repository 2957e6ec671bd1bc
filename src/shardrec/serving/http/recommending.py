"""POST /recommend."""

from shardrec.errors import InputError
from shardrec.serving.http.wire import Reply, parse_object
from shardrec.serving.scorer import Scorer
from shardrec.serving.two_stages import TwoStages

KEYS = ("user", "features", "recent", "k", "allow", "deny", "include_seen")


def recommend(stages: TwoStages | None, scorer: Scorer, body: bytes) -> Reply:
    content = {key: it for key, it in parse_object(body, KEYS).items() if it is not None}
    if not isinstance(content.get("include_seen", False), bool):
        raise InputError("include_seen is true or false.")
    retriever = stages.retriever if stages else scorer.predictor
    found = (stages or retriever).recommend(**content)
    # A catalogue goes with its export's weights, and not with the updates since.
    about = {"version": retriever.version.partition("+")[0]}
    about |= {"ranker_version": stages.ranker.version} if stages else {}
    return Reply.of(
        vars(found) | about | {"indexed_at": retriever._recommender.catalogue.indexed_at}
    )


def described(stages: TwoStages) -> dict[str, object]:
    """The ranker's part of GET /schema."""
    return {
        "version": stages.ranker.version,
        "candidates": stages.candidates,
        "score": stages.score,
        "features": stages.features,
    }
