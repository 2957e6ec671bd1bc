"""A recommender for two towers whose config has no `retrieval` block."""

from shardrec.artifacts.bundle import Bundle
from shardrec.artifacts.catalogue_file import CATALOGUE, read_catalogue
from shardrec.artifacts.stored import Stored
from shardrec.models.model import Model
from shardrec.retrieval.encoders import encoder_of
from shardrec.retrieval.implied import implied_task
from shardrec.serving.recommender import Recommender


def open_implied_recommender(stored: Stored, model: Model) -> Recommender | None:
    """None unless training found enough in the config to store a catalogue."""
    folder = stored.data if isinstance(stored, Bundle) else stored.path
    if not (folder / CATALOGUE).exists():
        return None
    catalogue = read_catalogue(folder)
    encoder = encoder_of(model, catalogue.items, catalogue.item_vectors)
    return Recommender(catalogue, implied_task(model), encoder)
