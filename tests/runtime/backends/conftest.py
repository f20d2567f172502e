import gc
import sys

import pytest
from fake_gpu import FakeGpu

from edgeretina_runtime.backends.tensorrt import cuda


@pytest.fixture(autouse=True)
def engines(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGERETINA_ENGINES", str(tmp_path / "engines"))
    return tmp_path / "engines"


@pytest.fixture
def gpu(monkeypatch):
    fake = FakeGpu()
    monkeypatch.setattr(cuda, "load_driver", fake.driver)
    monkeypatch.setitem(sys.modules, "tensorrt", fake.tensorrt)
    yield fake
    if fake.retained:
        gc.collect()
    assert fake.misuse == []
    assert fake.contexts == []


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(cuda, "DRIVER", "no-such-driver")
