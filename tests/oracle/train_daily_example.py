"""Train the checkpoint that examples/daily starts from.

Run it under EasyRec's interpreter, in a folder that examples/daily/make_days.py has filled.
"""

import shutil
import tempfile
from pathlib import Path

from easy_rec.python import main
from easy_rec.python.utils import config_util

EXAMPLE = Path(__file__).parents[2] / "examples" / "daily"

with tempfile.TemporaryDirectory() as scratch:
    config = config_util.get_configs_from_pipeline_file(str(EXAMPLE / "model.config"))
    config.model_dir = scratch
    estimator, _ = main._create_estimator(config)
    features = config_util.get_compatible_feature_configs(config)
    day = "clicks/dt=20260128/part-0.csv"
    estimator.train(main._get_input_fn(config.data_config, features, day, pipeline_config=config))
    (EXAMPLE / "easyrec").mkdir(exist_ok=True)
    last = Path(estimator.latest_checkpoint())
    for ending in (".index", ".data-00000-of-00001"):
        shutil.copy(f"{last}{ending}", EXAMPLE / "easyrec")
