from pathlib import Path

import pytest
import torch
from sample_photo import demo_photo

from edgeretina.cli import main
from edgeretina_runtime.parity.answers import capture
from edgeretina_training.engine.run import Run


@pytest.fixture(scope="session")
def shipped_runs():
    return {run.name: run for run in sorted(Path(__file__).parents[3].glob("training/pretrained/*/"))}


@pytest.fixture(scope="session")
def demo_reference(shipped_runs, tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "demo.zip"
    runs = map(str, shipped_runs.values())
    assert main(["record", str(demo_photo()), "--run", *runs, "--out", str(path)]) == 0
    return path


@pytest.fixture(scope="session")
def demo_answers(screener):
    return capture(screener.pipeline, demo_photo())


@pytest.fixture(scope="session")
def other_network(shipped_runs):
    """A shipped network with each kernel moved by half of its spread, as further training might move it."""

    def make(name):
        network, noise = Run.open(shipped_runs[name]).network(), torch.Generator().manual_seed(0)
        for kernel in network.parameters():
            if kernel.ndim > 1:
                kernel.data += kernel.data.std() / 2 * torch.randn(kernel.shape, generator=noise)
        return network

    return make
