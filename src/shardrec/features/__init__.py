"""Arrow columns to a `Batch` of ids and numbers: the one transform of training and scoring."""

from shardrec.features.base import Feature, NumberFeature
from shardrec.features.batch import Bags, Batch, Entries
from shardrec.features.plan import FeaturePlan

__all__ = ["Bags", "Batch", "Entries", "Feature", "FeaturePlan", "NumberFeature"]
