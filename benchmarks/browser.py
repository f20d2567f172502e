"""The example app in Chromium: a 12 MP photo's time in R50, and the page's peak memory.

Needs Node.js, Chromium, and `npm ci` in runtime/js. Its arguments go to runtime/js/scripts/bench.js.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from harness import resnet50

PACKAGE = Path(__file__).resolve().parents[1] / "runtime" / "js"


def r50_ms() -> float:
    """In processor time, which a busy machine cannot lengthen in the app's favour."""
    run = resnet50()
    run()  # the browser has just emptied the processor's caches
    start = time.thread_time()
    run()
    return 1000 * (time.thread_time() - start)


def main() -> int:
    resnet50()
    for script in ("build", "build:example"):
        subprocess.run(["npm", "run", "--silent", script], cwd=PACKAGE, check=True, stdout=subprocess.DEVNULL)
    command = ["node", str(PACKAGE / "scripts" / "bench.js"), "--r50", *sys.argv[1:]]
    environment = {**os.environ, "INIT_CWD": str(Path.cwd())}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as node:
        assert node.stdout is not None
        for line in node.stdout:
            if line == "R50?\n":
                print(r50_ms(), file=node.stdin, flush=True)
            else:
                print(line, end="")
    return node.returncode


if __name__ == "__main__":
    sys.exit(main())
