"""Builders of the text layers. The feature plan does their work on text, before the network."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from shardrec.config.ledger import View
from shardrec.errors import suggest
from shardrec.features import Feature, cells
from shardrec.features import text_functions as functions
from shardrec.features.text import DerivedIds, DerivedNumbers, DerivedText
from shardrec.features.text_functions import Normalization
from shardrec.kernels.text_pairs import OVERLAPS
from shardrec.layers.initializers import parameter
from shardrec.layers.naming import named
from shardrec.models.backbone.builders.transformer import word_transformer
from shardrec.models.backbone.expressions import function_of
from shardrec.models.backbone.site import Builder, Site
from shardrec.models.backbone.values import EXAMPLE_ROWS, EXAMPLE_STEPS, Apply, Cells, Spread, Value

_SEPARATOR = "\035"
_USUAL_NORMALIZATION = 4 + 8 + 16 + 32


def _texts(value: Value) -> Sequence[Cells]:
    return value if isinstance(value, list | tuple) else [value]


def _require_texts(site: Site, count: int | None = None) -> None:
    texts = _texts(site.example)
    if not all(isinstance(text, Cells) for text in texts) or len(texts) != (count or len(texts)):
        raise site.mismatch(f"{count or 'some'} texts, as raw_input gives for STRING columns")


def _requester(request: Callable[[Sequence[Feature]], int]) -> Callable[[Sequence[Cells]], int]:
    """A package may get other texts at each use. All are seen while the backbone is built."""
    once = cache(request)
    return lambda texts: once(tuple(text.feature for text in texts))


def _compared(site: Site, function: Callable[..., np.ndarray], width: int = 1) -> nn.Module:
    """Maps two texts to what the function makes of their columns, [batch, width]."""
    _require_texts(site, 2)
    plan, name = site.context.plan, site.name
    key_of = _requester(lambda pair: plan.request_numbers([DerivedNumbers(name, pair, function)]))

    def read(texts: Sequence[Cells]) -> Tensor:
        key, batch = key_of(texts), texts[0].batch
        if batch is None:
            return torch.zeros(EXAMPLE_ROWS, width)
        return torch.as_tensor(batch.numbers[key])

    return Apply(read)


class _Rows(nn.Module):
    """Looks up ids [batch, n], each column in its own part of the table, and joins the rows."""

    def __init__(self, site: Site, name: str, columns: int, rows: int, width: int) -> None:
        super().__init__()
        site.check_size(rows, width)
        site.check_size(columns * rows, width)
        self.rows = rows
        self.table = named(parameter(columns * rows, width), f"/{site.name}/{name}")

    def forward(self, ids: Tensor) -> Tensor:
        starts = torch.arange(ids.shape[1], device=ids.device) * self.rows
        places = ids.long().clamp(0, self.rows - 1) + starts
        return nn.functional.embedding(places, self.table).flatten(1)


def _normalizing(settings: View) -> list[nn.Module]:
    return [Apply(function_of(settings, "normalize_fn"))] if settings.normalize_fn else []


def _bucketing(settings: View) -> list[nn.Module]:
    if not (boundaries := settings.boundaries):
        return []
    if boundaries != sorted(boundaries):
        raise settings.error("List them from the least to the greatest.", "boundaries")
    edges = torch.tensor(boundaries)
    return [Apply(lambda x: torch.bucketize(x.contiguous(), edges.to(x), right=True).float())]


def _embedding(site: Site, settings: View, name: str, columns: int) -> list[nn.Module]:
    for field in ("print_first_n", "summarize"):
        settings.dismiss("it makes TensorFlow print values", field)
    if not settings.boundaries:
        settings.dismiss("only buckets are embedded, and there are no boundaries", "embedding_dim")
    elif settings.embedding_dim:
        return [_Rows(site, name, columns, len(settings.boundaries) + 1, settings.embedding_dim)]
    return []


def _mapped_dot_product(site: Site) -> nn.Module:
    settings = site.settings("dot_product")
    products = partial(
        functions.mapped_dot_products,
        separator=settings.separator or _SEPARATOR,
        default=settings.default_value,
    )
    return nn.Sequential(
        _compared(site, products),
        *_normalizing(settings),
        *_bucketing(settings),
        *_embedding(site, settings, "dot_product_emb_table", 1),
    )


def _overlap(site: Site) -> nn.Module:
    settings = site.settings("overlap")
    for method in (methods := settings.require("methods")):
        if method not in OVERLAPS:
            raise settings.error(f'There is no "{method}". {suggest(method, OVERLAPS)}', "methods")
    try:
        default = float(settings.default_value or -1)
    except ValueError:
        default = math.nan
    if not math.isfinite(default):
        raise settings.error('Set it to a number in quotes, such as "0".', "default_value")
    separator = settings.separator or _SEPARATOR
    overlaps = partial(functions.overlaps, separator=separator, methods=methods, default=default)
    # Unlike in MappedDotProduct, EasyRec takes the buckets first here.
    return nn.Sequential(
        _compared(site, overlaps, len(methods)),
        *_bucketing(settings),
        *_normalizing(settings),
        *_embedding(site, settings, "overlap_emb_table", len(methods)),
    )


def _edit_distance(site: Site) -> nn.Module:
    arguments = site.arguments(text_encoding="utf-8", embedding_size=512, embedding_dim=4)
    if (encoding := arguments["text_encoding"]) not in ("utf-8", "latin"):
        raise site.error('takes "utf-8" or "latin" as its text_encoding.', "st_params")
    return nn.Sequential(
        _compared(site, partial(functions.edit_distances, by_byte=encoding == "latin")),
        _Rows(site, "embedding_table", 1, arguments["embedding_size"], arguments["embedding_dim"]),
    )


def _text_normalize(site: Site) -> nn.Module:
    _require_texts(site)
    arguments = site.arguments(norm_parameter=0, remove_space=False)
    bits = arguments["norm_parameter"] or _USUAL_NORMALIZATION
    if not isinstance(bits, int) or bits & ~sum(Normalization):
        known = ", ".join(f"{step.value} ({str(step.name).lower()})" for step in Normalization)
        raise site.error(f"takes as its norm_parameter a sum of some of: {known}.", "st_params")
    site.config.remark(
        "traditional Chinese, letters of other alphabets and whatever GBK lacks are kept as they"
        " are, where EasyRec simplifies or removes them"
    )
    if arguments["remove_space"]:
        site.config.remark("remove_space changes nothing: a run of spaces always becomes one")
    function = partial(functions.normalize, steps=Normalization(bits))
    derived = cache(partial(DerivedText, function=function))

    def normalized(value: Value) -> Value:
        texts = [Cells(derived(text.feature), text.batch) for text in _texts(value)]
        return texts if len(texts) > 1 else texts[0]

    return Apply(normalized)


def _word_ids(site: Site, settings: View) -> tuple[Callable[[pa.Array], np.ndarray], int, int]:
    """How tokens become ids, the number of ids, and the id of a masked token."""
    if not settings.vocab_file:
        settings.dismiss("it is for a vocab_file", "default_token_id")
        site.check_size(size := settings.transformer.require("vocab_size"))
        blank = int(cells.fingerprints(pa.array([""]))[0]) % size
        return partial(functions.hashed_ids, buckets=size), size, blank
    settings.transformer.dismiss("vocab_file is set, and gives the size", "vocab_size")
    words, blank = site.context.plan.words(settings), settings.default_token_id
    if not 0 <= blank < len(words):
        cause = f"It counts lines of vocab_file from 0, and that has {len(words)}."
        raise settings.error(cause, "default_token_id")
    return partial(functions.listed_ids, words=pa.array(words), default=blank), len(words), blank


def _text_encoder(site: Site) -> nn.Module:
    _require_texts(site)
    settings, plan, name = site.settings("text_encoder"), site.context.plan, site.name
    ids_of, words, blank = _word_ids(site, settings)
    encoder = named(word_transformer(site, settings.transformer, words), "transformer")
    sentences = partial(
        functions.sentence_ids,
        separator=settings.separator or " ",
        ids_of=ids_of,
        most=encoder.steps,
    )
    key_of = _requester(lambda texts: plan.request_ids(DerivedIds(name, texts, sentences)))

    def read(value: Value) -> tuple[Tensor, Tensor]:
        key, batch = key_of(texts := _texts(value)), texts[0].batch
        if batch is None:
            ids = torch.zeros(EXAMPLE_ROWS, EXAMPLE_STEPS, dtype=torch.int64)
        else:
            ids = torch.as_tensor(batch.entries.padded(key))
        return ids.where(ids >= 0, blank), ids >= 0

    return nn.Sequential(Apply(read), Spread(encoder))


LAYERS: dict[str, Builder] = {
    "EditDistance": _edit_distance,
    "MappedDotProduct": _mapped_dot_product,
    "OverlapFeature": _overlap,
    "TextEncoder": _text_encoder,
    "TextNormalize": _text_normalize,
}
