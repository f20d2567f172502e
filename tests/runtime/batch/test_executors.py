import contextlib
import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from edgeretina import BundleError, PhotoError, Screener
from edgeretina_runtime.bundle.folder import Bundle


@contextlib.contextmanager
def dask():
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        yield client.get_executor(pure=False)


def processes():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("start", [lambda: ThreadPoolExecutor(3), processes, dask])
def test_an_executor_gives_the_same_results_in_order(clinic, start):
    screener = Screener(threads=1, refer=["myopia"])
    photos = [clinic.put("a.jpg"), b"no photo", clinic.jpegs["blank"], str(clinic.put("b.jpg", "right"))] * 2
    expected = list(screener.screen_many(photos))
    with start() as executor:
        found = list(screener.screen_many(photos, executor=executor, ahead=3))
    assert [str(each) if isinstance(each, PhotoError) else each.to_dict() for each in found] == [
        str(each) if isinstance(each, PhotoError) else each.to_dict() for each in expected
    ]
    assert isinstance(found[1], PhotoError)
    assert np.array_equal(found[3].vessels.mask, expected[3].vessels.mask)


def test_an_endless_supply_is_read_only_a_little_ahead(screener):
    counter = itertools.count()
    with ThreadPoolExecutor(2) as executor:
        results = screener.screen_many((b"%d" % number for number in counter), executor=executor, ahead=4)
        assert len(list(itertools.islice(results, 10))) == 10
    assert next(counter) <= 14


def test_a_worker_refuses_a_bundle_that_has_changed_under_it(clinic):
    shipped = Bundle.open()
    screener = Screener(shipped.save(clinic.root / "bundle"))
    Bundle(shipped.manifest, {**shipped.files, "note.txt": b""}).save(clinic.root / "bundle")
    with processes() as executor, pytest.raises(BundleError, match="another bundle"):
        next(screener.screen_many([clinic.jpegs["left"]], executor=executor))
