"""Run by wals.py in an environment that has `implicit`: fit a stored matrix, and time it."""

import json
import sys
import time

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

path, settings = sys.argv[1], json.loads(sys.argv[2])
with np.load(path) as stored:
    columns = stored["columns"]
    matrix = csr_matrix((np.ones(len(columns), np.float32), columns, stored["offsets"]))
with threadpool_limits(1, "blas"):  # As its documentation asks.
    AlternatingLeastSquares(**settings | {"iterations": 1}).fit(matrix[:100], show_progress=False)
    model, began = AlternatingLeastSquares(**settings), time.perf_counter()
    model.fit(matrix, show_progress=False)
    seconds = time.perf_counter() - began
np.savez(path + ".fitted.npz", users=model.user_factors, items=model.item_factors, seconds=seconds)
