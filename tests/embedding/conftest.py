import pytest
import torch

from shardrec.embedding.hardware import HOST, with_triton
from shardrec.runtime import use_device


def triton_hardware(rows_on_host=False):
    pytest.importorskip("triton")
    return with_triton(use_device(None), rows_on_host)


@pytest.fixture
def triton():
    """On the GPU, or in Triton's interpreter where there is none."""
    return triton_hardware()


@pytest.fixture(params=["numba", "triton"] + ["rows on the host"] * torch.cuda.is_available())
def hardware(request):
    return HOST if request.param == "numba" else triton_hardware(request.param != "triton")
