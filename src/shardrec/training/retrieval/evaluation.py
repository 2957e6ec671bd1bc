"""`shardrec eval` for a model with a catalogue."""

from shardrec.artifacts.catalogue_file import read_catalogue
from shardrec.artifacts.stored import Stored
from shardrec.errors import InputError
from shardrec.models.model import Model
from shardrec.retrieval.interactions import read_held_out
from shardrec.retrieval.metrics import measure_retrieval
from shardrec.retrieval.task import Task
from shardrec.sources import Location


def evaluate_retrieval(
    stored: Stored, model: Model, location: Location, threads: int
) -> dict[str, float]:
    """On the user-item pairs at `location`, or without one, on the rows that were held out."""
    catalogue = read_catalogue(stored.data)
    task, held_out = Task(model.root, model.layout), catalogue.held_out
    if location:
        held_out = read_held_out(task, location, catalogue.users, catalogue.items, threads)
    if held_out is None:
        raise InputError(f"{stored.path}: no rows were held out. Give --eval_input_path.")
    return measure_retrieval(catalogue, held_out, task)
