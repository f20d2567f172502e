import json
import os
import signal
import time
from dataclasses import replace

import pytest

from edgeretina_runtime.batch import watch
from edgeretina_runtime.batch.run import BatchConfig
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


@pytest.fixture
def watch_through(scripted, monkeypatch):
    """Watches `camera` while a generator runs. It goes on when the condition that it yields holds."""
    monkeypatch.setattr(watch, "SETTLED_S", 0.01)

    def run(steps):
        condition, problems, deadline = lambda: True, [], time.monotonic() + 60

        def should_stop():
            nonlocal condition
            assert time.monotonic() < deadline, "waited in vain"
            if condition and condition():
                condition = next(steps, None)
            return condition is None

        (scripted.root / "camera").mkdir()
        with scripted.scripted():
            config = BatchConfig([scripted.root / "camera"], scripted.out)
            watch.watch(config, should_stop, lambda row: None, problems.append)
        return problems

    return run


def test_the_heartbeat_says_when_the_cameras_folder_has_gone_and_the_watch_goes_on(scripted, watch_through):
    def steps():
        yield lambda: heartbeat(scripted).get("state") == "watching"
        (scripted.root / "camera").rmdir()
        yield lambda: heartbeat(scripted)["state"] == "folder_missing"
        assert "has gone" in heartbeat(scripted)["problems"][0]
        scripted.put("camera/a.png")
        yield lambda: heartbeat(scripted)["state"] == "watching" and scripted.rows()

    (problem,) = watch_through(steps())
    assert "camera has gone" in problem


def test_a_reader_that_follows_the_log_sees_every_row(scripted, watch_through, monkeypatch):
    def steps():
        with (scripted.out / "results.jsonl").open() as follower:
            shown = []
            for kind, outcome in (("damaged", ""), ("sick", "refer"), ("healthy", "no_finding")):
                scripted.put("camera/IMG_0001.png", kind)
                shown = [*(each for each in shown if each != ("",)), (outcome,)]
                yield lambda shown=shown: scripted.given and scripted.table("results.csv", "outcome") == shown
                assert json.loads(follower.readline()).get("outcome", "") == outcome

    monkeypatch.setattr(watch, "GIVE_UP_S", 0.02)
    watch_through(steps())
    assert scripted.table("results.csv", "outcome") == [("refer",), ("no_finding",)]
