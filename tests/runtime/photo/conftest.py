import pytest
from photo_forms import resized

from edgeretina_runtime.photo import read_photo


@pytest.fixture(scope="session")
def small(demo_pixels):
    """The demo photo at 320 x 280: not square, so that a wrong turn shows."""
    return resized(demo_pixels, 320)[20:300].copy()


@pytest.fixture(scope="session")
def read_checked(screener):
    """Decodes a photo, and puts its pixels to the bundle's checks."""
    return lambda source: screener.screen(read_photo(source, 768, name="scan"), ["quality"])
