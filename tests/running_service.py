"""Starting `edgeretina serve` on a free loopback port, and calling it."""

import contextlib
import http.client
import json
import subprocess
import sys
from typing import Any, NamedTuple


class Answer(NamedTuple):
    status: int
    body: Any
    headers: Any


def connect(port):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=60)


def send(port, body=None, path="/screen", headers=None):
    """POSTs a body, or GETs without one. Returns the connection, for `answer`."""
    connection = connect(port)
    connection.request("GET" if body is None else "POST", path, body, headers or {})
    return connection


def answer(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        return Answer(response.status, json.load(response), response.headers)


def call(*request, **named):
    return answer(send(*request, **named))


@contextlib.contextmanager
def started(*arguments, python=sys.executable, **options):
    """Gives the command's process and its port, once it listens."""
    command = [python, "-m", "edgeretina", "serve", "--port", "0", "--backend", "onnxruntime", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Listening on http://127.0.0.1:"), line or process.stderr.read()
            yield process, int(line.rpartition(":")[2])
        finally:
            process.kill()
