"""`edgeretina serve` as a client meets it: one process, on loopback."""

import contextlib
import io
import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openapi_spec_validator
import psutil
import pytest
from PIL import Image
from running_service import answer, call, connect, send, started

from edgeretina.cli import main

QUICK = "/screen?tasks=quality"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    arguments = ["--threads", "1", "--max-upload-mb", "8", "--allow-host", "Camera.example"]
    environment = os.environ | {"TMPDIR": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    with started(*arguments, cwd=folder, env=environment) as (process, port):
        yield process, port, folder
        process.terminate()
        # No request of this file, good or bad, has left a word in the log.
        assert process.communicate(timeout=60) == ("", "") and process.returncode == 0


@pytest.fixture
def port(running):
    return running[1]


def encoded(image, kind):
    image.save(file := io.BytesIO(), kind)
    return file.getvalue()


def as_sent(result):
    return json.loads(json.dumps(result.to_dict()))


def test_it_listens_on_loopback_alone_and_names_its_bundle(running, port, screener):
    sockets = psutil.Process(running[0].pid).net_connections()
    assert [tuple(each.laddr) for each in sockets if each.status == "LISTEN"] == [("127.0.0.1", port)]
    status, health, _ = call(port, path="/health")
    assert (status, health["status"], health["bundle_sha256"]) == (200, "ok", screener.bundle.sha256)


def test_a_photo_gets_the_result_of_the_python_call(port, photo, demo_result):
    # This type is curl's default. The body must not be read as a form.
    status, result, headers = call(port, photo, headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert (status, headers["Cache-Control"]) == (200, "no-store")
    assert result == as_sent(demo_result) | {"source": "<bytes>"}


def test_the_query_gives_the_arguments_and_the_body_may_come_in_chunks(port, photo, screener):
    query = "eye=right&orientation=inverted&microns_per_px=9.5&tasks=quality,landmarks&tasks=measurements"
    tasks = ["quality", "landmarks", "measurements"]
    expected = screener.screen(photo, tasks, eye="right", orientation="inverted", microns_per_px=9.5)
    assert call(port, iter([photo[:999], photo[999:]]), f"/screen?{query}").body == as_sent(expected)


def test_the_openapi_description_is_valid_and_fits_the_answers(port, photo):
    description = call(port, path="/openapi.json").body
    openapi_spec_validator.validate(description)
    no_retina = call(port, encoded(Image.new("RGB", (600, 500), (40, 160, 60)), "PNG"))
    assert no_retina.body["outcome"] == "not_fundus"
    for path, method, got in [
        *(("/screen", "post", each) for each in (call(port, photo), call(port, photo, QUICK), no_retina)),
        ("/screen", "post", call(port, b"")),
        ("/health", "get", call(port, path="/health")),
    ]:
        content = description["paths"][path][method]["responses"][str(got.status)]["content"]
        name = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
        schema = description["components"]["schemas"][name]
        jsonschema.Draft202012Validator(schema).validate(got.body)
        assert list(got.body) == list(schema["properties"])


@pytest.mark.parametrize(
    ("body", "path", "kind", "status", "words"),
    [
        (b"", "/screen", "image/jpeg", 422, "is empty"),
        (b"\xff\xd8\xff\xe0 and no more", "/screen", "image/jpeg", 422, "damaged"),
        (__file__.encode(), "/screen", "text/plain", 422, "not in a format"),  # a path is never opened
        (b"--x--", "/screen", "multipart/form-data; boundary=x", 415, "--data-binary"),
        (b"{}", "/screen", "application/json", 415, "own bytes"),
        (b"x", "/screen?orientaton=inverted", "", 400, "no parameter 'orientaton'"),
        (b"x", "/screen?settings=1", "", 400, "no parameter 'settings'"),
        (b"x", "/screen?eye=both", "", 400, "eye is 'both'"),
        (b"x", "/screen?eye=left&eye=right", "", 400, "twice"),
        (b"x", "/screen?tasks=", "", 400, "no task ''"),
        (b"x", "/screen?microns_per_px=six", "", 400, "Give a number"),
        (b"x", "/screen?microns_per_px=nan", "", 400, "cannot be a retina's scale"),
        (None, "/screen", "", 405, "Not Allowed"),
        (None, "/", "", 404, "/openapi.json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_what_is_wrong(port, body, path, kind, status, words):
    got = call(port, body, path, {"Content-Type": kind})
    assert got.status == status and words in got.body["error"]


@pytest.mark.parametrize(
    ("headers", "is_let_in"),
    [
        ({"Host": "localhost:8470"}, True),
        ({"Host": "[::1]:8470"}, True),
        ({"Host": "camera.EXAMPLE"}, True),
        ({"Sec-Fetch-Site": "none"}, True),  # typed into the address bar
        ({"Origin": "https://page.example"}, False),
        ({"Origin": "null"}, False),
        ({"Host": "localhost:8470", "Origin": "http://localhost:3000"}, False),
        ({"Sec-Fetch-Site": "cross-site"}, False),
        ({"Host": "page.example:8470", "Origin": "http://page.example:8470"}, False),  # DNS rebinding
        ({"Host": "127.0.0.1.page.example"}, False),
        ({"Host": "localhost.page.example"}, False),
    ],
    ids=str,
)
def test_web_pages_of_other_origins_are_refused(port, headers, is_let_in):
    answers = [call(port, path="/health", headers=headers), call(port, b"no photo", headers=headers)]
    assert [each.status for each in answers] == ([200, 422] if is_let_in else [403, 403])
    assert not any("Access-Control-Allow-Origin" in each.headers for each in answers)


def test_the_size_limit_holds_whether_or_not_the_size_is_stated(port):
    assert call(port, bytes(8_000_000)).status == 422
    assert call(port, bytes(8_000_001)).status == 413
    assert call(port, iter([bytes(1_000_000)] * 9)).status == 413
    assert call(port, b"", headers={"Content-Length": str(10**12)}).status == 413  # with nothing sent


@pytest.mark.parametrize(
    "sent",
    [
        b"\xff\xd8\xff\xe0 a photo with no headers\r\n\r\n",
        b"POST /screen HTTP/1.1\r\nHost: localhost\r\nContent-Length: -1\r\n\r\n",
        b"POST /screen HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        b"GET /health HTTP/1.1\r\nHost: localhost\r\nLong: " + b"x" * 10_000 + b"\r\n\r\n",
    ],
    ids=["no headers", "length", "chunk", "long header"],
)
def test_malformed_http_is_refused(port, sent):
    with socket.create_connection(("127.0.0.1", port), 60) as connection:
        connection.sendall(sent)
        assert connection.recv(100).split()[1] == b"400"


def test_clients_at_once_each_get_their_own_answer_among_idle_and_bad_ones(port, demo_pixels):
    def client(number):
        send(port, b"half", headers={"Content-Length": "1000"}).close()
        data = encoded(Image.fromarray(demo_pixels[::3, ::3][:, : 440 + number]), "JPEG")
        return call(port, data[:-2000], QUICK).status, call(port, data, QUICK).body["width"]

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(24) as clients:
        for _ in range(100):
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert list(clients.map(client, range(24))) == [(422, 440 + number) for number in range(24)]
    assert call(port, path="/health").body["queued"] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's count of the bytes written")
def test_a_large_photo_is_never_written_to_a_file(running, port, demo_pixels):
    process, data = psutil.Process(running[0].pid), encoded(Image.fromarray(demo_pixels), "BMP")
    before = process.io_counters().write_chars  # this counts a file that is unlinked, too
    assert len(data) > 5e6 and call(port, data, QUICK).status == 200
    assert process.io_counters().write_chars - before < 10_000
    assert not list(running[2].iterdir())


def test_a_port_in_use_is_explained(port, capsys):
    before = signal.getsignal(signal.SIGTERM)
    try:
        assert main(["serve", "--port", str(port), "--backend", "onnxruntime", "--threads", "1"]) == 1
    finally:
        signal.signal(signal.SIGTERM, before)
    assert "Give a free --port" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--port=65536", "--host=", "--max-queue=0", "--max-upload-mb=-1"])
def test_an_option_that_cannot_work_is_wrong_usage(option):
    assert main(["serve", option]) == 2


def test_sigterm_lets_a_half_sent_photo_finish_and_takes_no_more(photo):
    with started("--threads", "1", "--refer", "glaucoma") as (process, port):
        upload = send(port, photo[:1000], headers={"Content-Length": str(len(photo))})

        def health():
            other.request("GET", "/health")
            with other.getresponse() as response:
                response.read()
                return response.status

        with contextlib.closing(connect(port)) as other:
            assert health() == 200
            process.terminate()
            assert 503 in (health() for _ in range(10_000))
        upload.send(photo[1000:])
        assert answer(upload).body["limited_to"] == ["glaucoma"]
        assert process.communicate(timeout=60) == ("", "") and process.returncode == 0
