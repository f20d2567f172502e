import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image
from sample_photo import demo_photo
from scripted_clinic import ScriptedClinic
from tiny_data import write_data

from edgeretina import Screener

REPOSITORY = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs all that the tests need but a GPU, so any other skip there hides a test."""
    report = yield
    if (
        report.skipped
        and not hasattr(report, "wasxfail")
        and os.environ.get("EDGERETINA_NO_SKIPS")
        and not item.get_closest_marker("gpu")
    ):
        report.outcome, report.longrepr = "failed", f"Skipped where no skip is allowed: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    folder = REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def screener():
    return Screener(backend="onnxruntime", threads=1)


@pytest.fixture(scope="session")
def demo_pixels():
    return np.asarray(Image.open(demo_photo()))


@pytest.fixture(scope="session")
def demo_result(screener):
    return screener.screen(demo_photo())


@pytest.fixture(scope="session")
def tiny_manifest(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("tiny") / "data")


@pytest.fixture(scope="session")
def prepared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("prepared")


@pytest.fixture
def scripted(tmp_path, screener):
    (tmp_path / "project").mkdir()
    return ScriptedClinic(tmp_path / "project", screener)
