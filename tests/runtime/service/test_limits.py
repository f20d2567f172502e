"""The service's queue, memory and self-test, on a device that the test can pause or break."""

import gc
import socket
import time
import tracemalloc

import pytest
from running_service import answer, call, send

from edgeretina import BackendError

QUICK = "/screen?tasks=quality"


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_for_queue(port, length):
    wait_until(lambda: call(port, path="/health").body["queued"] == length)


def lost(_):
    raise RuntimeError("The device is gone.")


@pytest.mark.parametrize("fault", [lost, lambda outputs: {name: -each for name, each in outputs.items()}])
def test_a_device_that_fails_the_golden_case_never_listens(serve, device, fault):
    device.fault = fault
    served = serve()
    assert served.port is None and isinstance(served.ended.exception(60), BackendError)


def not_a_number(outputs):
    return {name: each * float("nan") for name, each in outputs.items()}


@pytest.mark.parametrize(("fault", "words"), [(lost, "The device is gone"), (not_a_number, "not a number")])
def test_a_passing_fault_costs_one_photo_and_a_lasting_one_ends_the_service(
    serve, device, photo, fault, words
):
    def once(outputs):
        device.fault = None
        return fault(outputs)

    served, device.fault = serve(), once
    assert [call(served.port, photo, QUICK).status for _ in range(2)] == [500, 200]

    device.running.clear()
    device.fault, waiting = fault, []
    for length in (1, 2):
        waiting.append(send(served.port, photo, QUICK))
        wait_for_queue(served.port, length)
    device.running.set()
    assert [answer(each).status for each in waiting] == [500, 503]
    assert words in str(served.ended.exception(60))


def test_a_device_that_fails_after_its_client_has_hung_up_ends_the_service(serve, device, photo):
    served, device.fault = serve(), lost
    device.running.clear()
    client = send(served.port, photo, QUICK)
    wait_until(lambda: device.photos)
    client.close()
    wait_for_queue(served.port, 0)
    device.running.set()
    assert isinstance(served.ended.exception(30), BackendError)


def test_a_full_queue_refuses_at_once_and_a_client_that_hangs_up_frees_its_place(serve, device, photo):
    port, waiting = serve(max_queue=2).port, []
    device.running.clear()
    late = send(port, photo[:10], QUICK, {"Content-Length": str(len(photo))})
    for length in (1, 2):
        waiting.append(send(port, photo, QUICK))
        wait_for_queue(port, length)
    late.send(photo[10:])
    for refused in (answer(late), call(port, photo)):
        assert (refused.status, refused.headers["Retry-After"]) == (503, "1")

    waiting.pop().close()
    wait_for_queue(port, 1)
    waiting.append(send(port, photo, QUICK))
    wait_for_queue(port, 2)
    device.running.set()
    assert [answer(each).status for each in waiting] == [200, 200] and device.photos == 2


def test_uploads_together_have_a_limit(serve, photo):
    served = serve(max_upload_mb=1)
    slow = [send(served.port, bytes(999_999), headers={"Content-Length": "1000000"}) for _ in range(3)]
    wait_until(lambda: served.service.uploads.held_bytes == 3 * 999_999)
    assert call(served.port, photo, QUICK).status == 503
    for each in slow:
        each.close()
    wait_until(lambda: not served.service.uploads.held_bytes)
    assert call(served.port, photo, QUICK).status == 200


def test_a_stalled_upload_and_an_idle_connection_are_dropped(serve):
    port = serve(stall_seconds=0.1, idle_seconds=0.5).port
    assert call(port, b"half", headers={"Content-Length": "1000"}).status == 408
    with socket.create_connection(("127.0.0.1", port), 30) as idle:
        assert idle.recv(1) == b""


def test_no_photo_stays_in_memory_after_a_result_a_refusal_or_a_hang_up(serve, device, photo):
    port, padding = serve().port, bytes(4_000_000)
    good, damaged = photo + padding, photo[:100] + padding

    def wait_until_freed():
        wait_until(lambda: tracemalloc.get_traced_memory()[0] < len(padding) / 2)

    gc.disable()  # a photo must not wait for the collector
    tracemalloc.start()
    try:
        assert [call(port, data, QUICK).status for data in (good, damaged)] == [200, 422]
        wait_until_freed()
        device.running.clear()
        first = send(port, photo, QUICK)
        wait_until(lambda: device.photos == 2)
        tracemalloc.clear_traces()
        second = send(port, good)
        wait_for_queue(port, 2)
        second.close()
        wait_until_freed()
        first.close()
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_client_that_never_finishes_cannot_hold_up_the_stop(serve):
    served = serve(stop_seconds=0.1, stall_seconds=600)
    stalled = send(served.port, b"half", headers={"Content-Length": "1000"})
    wait_until(lambda: served.service.uploads.held_bytes)
    served.stop()
    served.ended.result(30)
    with pytest.raises(ConnectionError):
        answer(stalled)
