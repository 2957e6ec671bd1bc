import os
import signal

# Workers share the cores, so a waiting thread must not spin. OpenMP reads this as torch is
# imported. The numbers of threads stay as they are, so the threaded paths are still tested.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")

import hypothesis
import torch

os.environ["SHARDREC_RULE_TABLES"] = "off"  # No test may read or write the user's own.

# A shell starts a background job with Ctrl-C ignored, which the tests' processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as it is imported.

# An example may compile a kernel, or wait for the other worker.
hypothesis.settings.register_profile(
    "untimed", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("untimed")
