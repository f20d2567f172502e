import json
import os
import signal
import time
from dataclasses import replace

import pytest

from edgeretina_runtime.bundle.folder import Bundle


@pytest.fixture
def watching(clinic):
    started = []

    def start():
        started.append(clinic.start("photos", "--watch", "--jobs", 1))
        clinic.until(lambda: heartbeat(clinic).get("pid") == started[-1].pid)
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def heartbeat(clinic):
    path = clinic.out / "heartbeat.json"
    return json.loads(path.read_text()) if path.exists() else {}


def test_photos_are_taken_newest_first_once_whole_and_only_once(clinic, watching):
    for name, age_s in (("old", 300), ("new", 100), ("middle", 200)):
        os.utime(clinic.put(f"{name}.jpg"), (time.time() - age_s,) * 2)
    process = watching()
    clinic.until(lambda: len(clinic.rows()) == 3)
    assert [row["source"] for row in clinic.rows()] == [
        f"photos/{name}.jpg" for name in ("new", "middle", "old")
    ]

    whole = clinic.jpegs["right"]
    clinic.put("broken.jpg", whole[:20_000])
    with clinic.put("slow.jpg", whole[:20_000]).open("ab") as file:
        beat = heartbeat(clinic)["time"]
        time.sleep(3)
        file.write(whole[20_000:])
    clinic.until(lambda: len(clinic.rows()) == 5 and len(clinic.table("results.csv")) == 5)
    assert {row["source"]: "error" in row for row in clinic.rows()[3:]} == {
        "photos/slow.jpg": False,
        "photos/broken.jpg": True,
    }
    assert heartbeat(clinic)["time"] > beat

    process.kill()
    process.communicate(timeout=60)
    clinic.put("meanwhile.jpg")
    process = watching()
    clinic.until(lambda: len(clinic.rows()) == 6)
    os.killpg(process.pid, signal.SIGTERM)
    assert process.wait(60) == 0
    assert heartbeat(clinic)["state"] == "stopped"
    assert len(clinic.table("results.csv")) == 6 and not clinic.rows("superseded.jsonl")


def test_a_device_that_fails_the_golden_case_screens_nothing(clinic):
    shipped = Bundle.open()
    case = json.loads(shipped.files["golden/golden.json"])
    case["checks"][0]["expected"][0] += 50
    files = {**shipped.files, "golden/golden.json": json.dumps(case).encode()}
    replace(shipped, files=files).save(clinic.root / "bundle")
    clinic.put("a.jpg")
    assert "must not screen" in clinic.screen("photos", "--watch", "--bundle", "bundle", status=1)
    assert not clinic.rows()
