"""The statistics that a run keeps of its training data."""

from typing import Any

from shardrec.errors import InputError
from shardrec.features.survey import Survey, survey
from shardrec.models.model import Model
from shardrec.sources import Location, input_location


def survey_of(model: Model, location: Location, *, whole: bool = False) -> Survey | None:
    root, columns = model.root, model.plan.columns(labelled=True)
    if root.has("retrieval"):  # Its other columns may be made, or come from the items' file.
        columns = [root.raw.retrieval.user_field, root.raw.retrieval.item_field]
    return survey(root, model.plan, model.layout, location, columns, whole=whole)


def training_statistics(model: Model) -> dict[str, Any] | None:
    """Plain JSON. It follows from the files alone, so a resume or more processes change nothing."""
    if not model.ranks.leads:
        return None
    try:
        found = survey_of(model, input_location(model.root, "train"))
    except InputError:  # The run reports it, if it reads that far.
        return None
    return found.statistics.to_json() if found else None
