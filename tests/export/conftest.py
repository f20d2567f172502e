import pytest


@pytest.fixture(scope="module", autouse=True)
def short_search():
    """Few photos, and few conversions for a barely trained network to fail before one passes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("edgeretina_export.validate.samples.RANGE_PHOTOS", 6)
        patch.setattr("edgeretina_export.validate.samples.MIN_CHECKED_PHOTOS", 4)
        patch.setattr("edgeretina_export.compress.precision.FLOAT_TENSOR_COUNTS", (4, 10_000))
        patch.setattr("edgeretina_export.compress.precision._RANKING_VIEWS", 1)
        yield
