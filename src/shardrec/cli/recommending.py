"""`shardrec recommend`, `shardrec index` and `shardrec vectors`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shardrec.cli.arguments import Json, Model, Threads, listed, option
from shardrec.errors import InputError

if TYPE_CHECKING:
    from shardrec.serving.recommender import Recommendation, Recommender

logger = logging.getLogger("shardrec")

Ranker = Annotated[str | None, option("ranker", "A MODEL that orders the best candidates.")]
Candidates = Annotated[
    int | None, option("candidates", "How many the ranker gets. By default, 100.")
]
Score = Annotated[
    str | None,
    option("score", "A formula of the ranker's outputs to order by, such as probs_ctr*probs_cvr."),
]
_LIST = 'as "a,b,c", or @FILE with a header and the item column'


def require_ranker(ranker: str | None, candidates: int | None, score: str | None) -> None:
    if ranker is None and (candidates, score) != (None, None):
        raise InputError("--candidates and --score need --ranker MODEL.")


def recommend(
    model: Model,
    user: Annotated[str | None, option("user", "A user's id.")] = None,
    features: Annotated[
        str | None, option("features", 'The user\'s features, as in {"age": 30}.')
    ] = None,
    recent: Annotated[
        str | None, option("recent", f"Items chosen since training, oldest first, {_LIST}.")
    ] = None,
    similar_to: Annotated[
        str | None, option("similar_to", "An item's id: give the items most like it.")
    ] = None,
    input_path: Annotated[
        str | None, option("input_path", "A file of users, with a header.")
    ] = None,
    output_path: Annotated[
        Path | None,
        option("output_path", "A .csv, .parquet or .jsonl file for those users, or else all."),
    ] = None,
    k: Annotated[int, typer.Option("--k", "-k", help="How many items.")] = 10,
    allow: Annotated[str | None, option("allow", f"The only items to give, {_LIST}.")] = None,
    deny: Annotated[str | None, option("deny", "Items never to give, likewise.")] = None,
    include_seen: Annotated[
        bool, option("include_seen", "Also give items that the user has chosen before.")
    ] = False,
    exact: Annotated[bool, option("exact", "Score every item, however many there are.")] = False,
    ranker: Ranker = None,
    candidates: Candidates = None,
    score: Score = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Give the top items for a user.

    Or for each of a file of users, or the items that are most like one.
    """
    for_one = any(value is not None for value in (user, features, recent))
    if [for_one, similar_to is not None, bool(input_path or output_path)].count(True) != 1:
        raise InputError(
            "Give one of: --user, --features or --recent for one list; --similar_to for items"
            " like one; --output_path for many users."
        )
    if input_path and not output_path:
        raise InputError("--input_path needs --output_path.")
    if ranker is not None and similar_to is not None:
        raise InputError("A ranker orders items for a user. Leave out --ranker or --similar_to.")
    require_ranker(ranker, candidates, score)
    given = _parsed(features)

    from shardrec.serving.predictor import Predictor, load
    from shardrec.serving.two_stages import TwoStages

    predictor = load(model, threads=threads)
    recommender = predictor._recommender
    options: dict[str, Any] = {"allow": _ids(recommender, allow), "deny": _ids(recommender, deny)}
    if similar_to is not None:
        return _show(predictor.similar_items(similar_to, k, **options), as_json)
    options |= {"include_seen": include_seen or None, "exact": exact}
    whole: Predictor | TwoStages = predictor
    if ranker is not None:
        second = load(ranker, threads=threads)
        whole = TwoStages(predictor, second, candidates=candidates, score=score)
    if output_path:
        counts = whole.recommend_files(input_path, output_path, k, **options)
        summary = {"users": sum(counts.values()), "basis": counts, "output_path": str(output_path)}
        text = f"{output_path}: {summary['users']:,} users"
        if "popular" in counts:
            text += f", of whom {counts['popular']:,} are unknown and got the popular items"
        return print(json.dumps(summary) if as_json else text)
    found = whole.recommend(user, k, features=given, recent=_ids(recommender, recent), **options)
    if found.unknown_items:
        logger.warning("Not in the catalogue: %s", ", ".join(map(str, found.unknown_items[:10])))
    if found.basis == "popular":
        logger.warning("Nothing is known of this user, so these are the most popular items.")
    elif found.basis != "user":
        logger.info("From the given %s.", "features" if found.basis == "features" else "items")
    return _show(found, as_json)


def index(
    model: Model,
    items: Annotated[str, option("items", "All the items on offer, with their attributes.")],
    add: Annotated[bool, option("add", "Leave items that the file lacks as they are.")] = False,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Refresh a model's items without training.

    Their attributes and their vectors are replaced in MODEL itself.
    """
    from shardrec.serving import indexing

    done = indexing.index(model, items, add=add, threads=threads)
    text = f"{model}: {done.items:,} items; {done.added:,} added, {done.withdrawn:,} withdrawn"
    print(json.dumps(asdict(done)) if as_json else text)


def vectors(
    model: Model,
    side: Annotated[str, option("side", "user or item.")],
    output_path: Annotated[Path, option("output_path", "A .parquet, .jsonl or .csv file.")],
    input_path: Annotated[
        str | None,
        option("input_path", "Ids and that tower's columns, with a header. By default, all known."),
    ] = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Write the vectors of users or of items."""
    from shardrec.serving.predictor import load

    rows = load(model, threads=threads).export_vectors(side, output_path, input_path)
    summary = {"rows": rows, "output_path": str(output_path)}
    print(json.dumps(summary) if as_json else f"{output_path}: {rows:,} rows")


def _parsed(features: str | None) -> Any:
    try:
        return None if features is None else json.loads(features)
    except (ValueError, RecursionError) as error:
        raise InputError(f'--features is not JSON: {error}. Write it as {{"age": 30}}.') from None


def _ids(recommender: "Recommender", text: str | None) -> list[Any] | None:
    from shardrec.serving.recommend_files import read_item_ids

    if text is None:
        return None
    if text.startswith("@"):
        return read_item_ids(recommender.task, text[1:])
    ids = listed(text)
    if len(ids) == 1 and Path(text).suffix in (".csv", ".tsv", ".txt", ".parquet"):
        raise InputError(f"{text}: to read the ids from this file, write @{text}.")
    return ids


def _show(found: "Recommendation", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(found)))
        return
    for item, score in zip(found.items, found.scores, strict=True):
        print(f"{item}\t{score:.6g}")
