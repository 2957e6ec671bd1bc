"""Two towers that are outputs of a backbone."""

from torch import Tensor, nn

from shardrec.heads.matching import Match, MatchHead
from shardrec.layers.towers import Encoded, Vectors
from shardrec.models.backbone.graph import Backbone, build_backbone
from shardrec.models.backbone.models import width_of
from shardrec.models.backbone.program import Program
from shardrec.models.backbone.values import describe
from shardrec.models.context import Context, Network, Topped
from shardrec.models.matching.towers import SIDES, Tower, TwoTowers, is_cosine, scaled_objective


class _Entwined(nn.Module):
    """Picks the two sides out of a backbone that cannot be cut between them."""

    def __init__(self, places: list[int], vectors: Vectors) -> None:
        super().__init__()
        self.places, self.vectors = places, vectors

    def forward(self, outputs: list[Tensor]) -> Match:
        user: Encoded
        user, item = (self.vectors(outputs[place]) for place in self.places)
        return Match(user.vectors, user, item)


def _places(context: Context, outputs: object) -> list[int]:
    if not isinstance(outputs, list | tuple) or len(outputs) < 2:
        cause = f"MatchModel needs a user's and an item's vectors, but gets {describe(outputs)}."
        raise context.model.error(f"{cause}\nName both blocks in output_blocks.", "backbone")
    places = []
    for field in (f"{side}_tower_idx_in_output" for side in SIDES):
        if not -len(outputs) <= (place := getattr(context.settings, field)) < len(outputs):
            cause = f"The backbone has {len(outputs)} outputs. Set 0 to {len(outputs) - 1}."
            raise context.settings.error(cause, field)
        if (place := place % len(outputs)) in places:
            raise context.settings.error("This is the user's output. Choose another.", field)
        places.append(place)
    return places


def _halves(backbone: Backbone, places: list[int]) -> list[tuple[list[nn.Module], Program]]:
    """Each side's readers and calls, or nothing if the sides share any or leave any over."""
    whole = backbone.module
    *calls, listing = whole.calls
    sources = {slot: {slot} for slot in whole.input_slots}
    for call in calls:
        sources[call.slot] = set().union(*(sources[slot] for slot in call.inputs))
    ends = [listing.inputs[place] for place in places]
    user, item = (sources[end] for end in ends)
    if user & item or not all(own <= user or own <= item for own in sources.values()):
        return []
    readers, halves = dict(zip(whole.input_slots, backbone.readers, strict=True)), []
    for end in ends:
        half = Program()
        half.input_slots, half.output_slot = sorted(sources[end]), end
        half.calls = [call for call in calls if sources[call.slot] <= sources[end]]
        half.layers.extend(c.function for c in half.calls if isinstance(c.function, nn.Module))
        halves.append(([readers[slot] for slot in half.input_slots], half))
    return halves


def build(context: Context) -> Network:
    backbone = build_backbone(context)
    context.settings.dismiss("As in EasyRec, MatchModel has fixed outputs.", "outputs")
    places = _places(context, backbone.example)
    widths = [width_of(backbone.example[place], context.model) for place in places]
    head = MatchHead(*scaled_objective(context, *widths))
    vectors = Vectors(is_cosine(context.settings))
    if context.model.backbone.has("output_blocks") and (halves := _halves(backbone, places)):
        user, item = (Tower(readers, Topped(half, vectors), widths[0]) for readers, half in halves)
        return TwoTowers(user, item, head)
    return Network(backbone.readers, Topped(backbone.module, _Entwined(places, vectors)), head)
