"""POST /recommend."""

from dataclasses import asdict

from shardrec.errors import InputError
from shardrec.serving.http.wire import Reply, parse_object
from shardrec.serving.scorer import Scorer

KEYS = ("user", "features", "recent", "k", "allow", "deny", "include_seen")


def recommend(scorer: Scorer, body: bytes) -> Reply:
    content = {key: it for key, it in parse_object(body, KEYS).items() if it is not None}
    if not isinstance(content.get("include_seen", False), bool):
        raise InputError("include_seen is true or false.")
    found = scorer.predictor.recommend(**content)
    # A catalogue goes with its export's weights, and not with the updates since.
    return Reply.of({**asdict(found), "version": scorer.version.partition("+")[0]})
