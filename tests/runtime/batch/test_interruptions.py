import contextlib
import os
import random
import resource
import shutil
import signal
import time
from datetime import datetime

import numpy as np
import psutil
import pytest


def fill(clinic, count):
    """Each file has its own bytes, after the end of the picture."""
    for number in range(count):
        content = clinic.jpegs["right" if number % 2 else "left"]
        clinic.put(
            f"{number // 100}/{number}.jpg", content[:5000] if number % 37 == 5 else content + b"%d" % number
        )


def comparable(clinic):
    return sorted((row | {"screened_at": None} for row in clinic.rows()), key=lambda row: row["source"])


def lines_in(clinic):
    with contextlib.suppress(FileNotFoundError):
        return (clinic.out / "results.jsonl").read_bytes().count(b"\n")
    return 0


def workers_of(process):
    return [
        child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())
    ]


def finish_in_spite_of_kills(clinic, count, kills):
    chance = random.Random(0)
    for rows in sorted(chance.sample(range(lines_in(clinic) + 1, count - 10), kills)):
        # A shell that runs the tests in the background has its children ignore Ctrl-C.
        process = clinic.start(
            "photos", "--jobs", 2, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        )
        while lines_in(clinic) < rows:
            time.sleep(0.02 if count < 1000 else 0.5)
        time.sleep(chance.uniform(0, 0.05))
        chance.choice([os.kill, os.killpg])(
            process.pid, chance.choice([signal.SIGKILL] * 2 + [signal.SIGINT])
        )
        # This returns only once the workers, which share the pipe, have gone too.
        assert "Traceback" not in process.communicate(timeout=120)[0]
    clinic.screen("photos", status=1)
    assert not clinic.rows("superseded.jsonl")
    assert len(clinic.table("results.csv")) == count


def test_a_batch_killed_at_random_points_ends_with_the_same_rows(clinic):
    fill(clinic, 60)
    clinic.screen("photos", "--jobs", 1, status=1)
    expected = comparable(clinic)
    shutil.rmtree(clinic.out)
    finish_in_spite_of_kills(clinic, 60, kills=4)
    assert comparable(clinic) == expected


def test_a_worker_that_dies_costs_one_error_row_which_the_next_run_mends(clinic):
    for number in range(30):
        clinic.put(f"{number}.jpg")
    process = clinic.start("photos", "--jobs", 2)
    clinic.until(lambda: lines_in(clinic) >= 3)
    victim = workers_of(process)[0]
    victim.suspend()  # so that it surely holds a photo when it dies
    time.sleep(0.5)
    victim.kill()
    process.communicate(timeout=120)
    errors = [row["error"] for row in clinic.rows() if "error" in row]
    assert (process.returncode, len(clinic.rows()), len(errors)) == (1, 30, 1)
    assert "ended its worker" in errors[0]
    assert "1 screened, 29 done before" in clinic.screen("photos")
    assert len(clinic.rows()) == 30


def test_a_full_disk_stops_the_batch_and_the_next_run_finishes_it(clinic):
    for number in range(40):
        clinic.put(f"{number}.jpg", "blank")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "File too large" in clinic.screen("photos", status=1, preexec_fn=limit_files)
    assert 0 < len(clinic.rows()) < 40
    clinic.screen("photos")
    assert len({row["source"] for row in clinic.rows()}) == len(clinic.rows()) == 40


def test_lines_that_a_power_cut_spoiled_are_set_aside_and_made_again(clinic):
    for number in range(3):
        clinic.put(f"{number}.jpg", "blank")
    clinic.screen("photos")
    expected = comparable(clinic)
    first, second, third = (clinic.out / "results.jsonl").read_bytes().splitlines(keepends=True)
    (clinic.out / "results.jsonl").write_bytes(first + bytes(99) + second[99:] + third[:200])
    assert "2 screened" in clinic.screen("photos")
    assert comparable(clinic) == expected
    assert third[:200] in (clinic.out / "damaged-lines.txt").read_bytes()


@pytest.mark.soak
def test_ten_thousand_photos_keep_memory_and_pace_and_survive_kills(clinic):
    fill(clinic, 10_000)
    process, samples = clinic.start("photos", "--jobs", 2), []
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [psutil.Process(process.pid), *workers_of(process)]
            samples.append((lines_in(clinic), sum(each.memory_info().rss for each in family) / 1e6))
        time.sleep(2)
    early, late = (max(mb for rows, mb in samples if rows <= limit) for limit in (1000, 10_000))
    times = sorted(datetime.fromisoformat(row["screened_at"]).timestamp() for row in clinic.rows())
    print(f"\nPeak MB, all processes: {early:.0f} in the first 1,000 photos, {late:.0f} in all.")
    print("ms per photo, by thousand:", np.diff(times[::999]).round(1))
    print(f"Results: {sum(path.stat().st_size for path in clinic.out.rglob('*')) / 1e6:.0f} MB")
    assert late < 1.05 * early

    expected = comparable(clinic)
    shutil.rmtree(clinic.out)
    finish_in_spite_of_kills(clinic, 10_000, kills=20)
    assert comparable(clinic) == expected
