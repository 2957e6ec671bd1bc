import os

import torch

os.environ["SHARDREC_RULE_TABLES"] = "off"  # No test may read or write the user's own.

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as it is imported.
