"""The arithmetic is tested on a clock that the test drives, so nothing here depends on real times."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from edgeretina.cli import main
from edgeretina_runtime import hardware
from edgeretina_runtime.errors import EdgeRetinaError
from edgeretina_runtime.latency import bench, timing
from edgeretina_runtime.latency.cold_start import time_cold_start
from edgeretina_runtime.latency.table import format_table


class Device:
    """Decoding takes 10 ms, the network `network_s(photo, now)`, naming 3 ms and `to_dict` 1 ms."""

    bundle = SimpleNamespace(manifest=SimpleNamespace(working_size_px=768))

    def __init__(self, monkeypatch, network_s):
        self.now, self.network_s = 0.0, network_s
        monkeypatch.setattr(timing, "perf_counter", lambda: self.now)
        monkeypatch.setattr(timing, "read_photo", lambda photo, size: self.spend(0.010, photo))

    def spend(self, seconds, result=None):
        self.now += seconds
        return result

    def trace(self, photo, tasks, seconds):
        if network_s := self.network_s(photo, self.now):
            seconds["network"] = self.spend(network_s, network_s)
        return self.spend(0.003, (SimpleNamespace(to_dict=lambda: self.spend(0.001)), {}))


def test_the_stages_add_up_to_the_time_from_file_to_dictionary(monkeypatch):
    device = Device(monkeypatch, lambda photo, now: 0.020)
    assert timing.time_photo(device, "a", []) == pytest.approx(
        {"decode": 0.010, "network": 0.020, "finish": 0.004, "total": 0.034}
    )


def test_percentiles_are_by_nearest_rank():
    seconds = [milliseconds / 1000 for milliseconds in range(200, 0, -1)]
    assert timing.summarize(seconds) == pytest.approx(
        {"runs": 200, "p50_ms": 100, "p95_ms": 190, "p99_ms": 198}
    )


def test_every_photo_runs_as_often_and_a_skipped_graph_is_not_counted_as_fast(monkeypatch):
    device = Device(monkeypatch, lambda photo, now: 0 if photo == "cat" else 0.020)
    timings = timing.time_photos(device, ["a", "b", "cat"], [], runs=10)
    assert len(timings.seconds["total"]) == 12
    assert list(timings.seconds["network"]) == [0.020] * 8
    assert timings.elapsed_s == pytest.approx(12 * 0.014 + 8 * 0.020)


def test_sustained_windows_show_a_device_that_slows_down(monkeypatch):
    device = Device(monkeypatch, lambda photo, now: 0.086 if now < 30 else 0.186)
    windows = timing.time_photos(device, ["a"], [], runs=1, sustain_s=60).windows
    assert [window["until_s"] for window in windows] == pytest.approx(range(6, 61, 6), abs=0.21)
    assert [windows[0]["p50_ms"], windows[-1]["p50_ms"]] == pytest.approx([100, 200])
    assert [windows[0]["photos_per_s"], windows[-1]["photos_per_s"]] == pytest.approx([10, 5])


@pytest.mark.parametrize("sustain_s", [0.001, 7, 60])
def test_photos_of_unequal_cost_do_not_look_like_a_slow_down(monkeypatch, sustain_s):
    device = Device(monkeypatch, lambda photo, now: {"small": 0.086, "large": 0.886}[photo])
    windows = timing.time_photos(device, ["small", "large"], [], runs=1, sustain_s=sustain_s).windows
    assert 2 <= len(windows) <= 10
    assert [window["photos_per_s"] for window in windows] == pytest.approx([2] * len(windows))


def test_a_jetson_is_named_by_its_board_and_its_hottest_sensor_that_answers(tmp_path, monkeypatch):
    files = {
        "proc/device-tree/model": "NVIDIA Jetson Orin Nano Developer Kit\0",
        "proc/cpuinfo": "model name\t: ARMv8 Processor rev 1 (v8l)\n",
        "proc/self/status": "VmPeak:\t 900000 kB\nVmHWM:\t  125000 kB\nVmRSS:\t 100 kB\n",
        "sys/class/thermal/thermal_zone0/temp": "48500\n",
        "sys/class/thermal/thermal_zone1/temp": "61250\n",
        "sys/class/thermal/thermal_zone2/temp/unreadable": "",
    }
    monkeypatch.setattr(hardware, "ROOT", tmp_path)
    assert hardware.hottest_celsius() is None
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert hardware.processor() == "NVIDIA Jetson Orin Nano Developer Kit"
    assert (hardware.hottest_celsius(), hardware.peak_memory_mb()) == (61.25, 128)


def test_a_cold_start_that_fails_gives_its_cause_and_imports_nothing_from_the_working_folder(
    tmp_path, monkeypatch
):
    (tmp_path / "numpy.py").write_text("raise SystemExit('imported from the working folder')")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(EdgeRetinaError, match=r"manifest.json is missing"):
        time_cold_start("eye.jpg", ["quality"], bundle="nowhere")


def test_the_command_times_the_demo_photo_in_every_stage_without_torch(tmp_path, screener):
    program = "import sys; sys.modules['torch'] = None; from edgeretina.cli import main; sys.exit(main())"
    options = ["--backend", "onnxruntime", "--threads", "1", "--runs", "2", "--out", str(tmp_path)]
    table = subprocess.check_output([sys.executable, "-c", program, "bench", *options], text=True)
    record = json.loads((tmp_path / "bench.json").read_text())
    graphs = [graph.name for graph in screener.pipeline.plan(screener.bundle.manifest.tasks)]
    assert list(record["stages"]) == ["decode", *graphs, "finish", "total"]
    assert all(times["runs"] == 2 and times["p50_ms"] > 0 for times in record["stages"].values())
    assert (record["backend"], record["threads"], record["photos"]) == ("onnxruntime", 1, 1)
    cold = record["cold_start_ms"]
    assert cold["total"] == pytest.approx(cold["imports"] + cold["open"] + cold["first_photo"])
    assert table.strip() == format_table(record)


@pytest.fixture
def quick(monkeypatch, tmp_path, demo_pixels):
    """The command on a folder with one small photo, with no new processes."""
    parts = dict.fromkeys(["total", "imports", "open", "first_photo"], 1.0)
    monkeypatch.setattr(bench, "time_cold_start", lambda *arguments, **screener: parts)
    Image.fromarray(demo_pixels[::4, ::4]).save(tmp_path / "eye.jpg")
    return ["bench", str(tmp_path), "--backend", "onnxruntime", "--threads", "1", "--tasks", "quality"]


def test_a_photo_that_cannot_be_read_is_reported_and_the_rest_are_timed(quick, tmp_path, capsys):
    (tmp_path / "broken.jpg").write_bytes(b"not a photo")
    assert main([*quick, "--runs", "3", "--json"]) == 1
    printed = capsys.readouterr()
    record = json.loads(printed.out)
    assert "broken.jpg" in record["errors"][0] and "broken.jpg" in printed.err
    assert (record["photos"], record["stages"]["total"]["runs"]) == (1, 3)
    assert "survey" in record["stages"] and "vessels" not in record["stages"]


def test_of_more_photos_than_runs_only_a_spread_is_read(quick, tmp_path):
    photos = [tmp_path / "eye.jpg", *map(Path, "abcd")] * 2
    record = bench.bench(photos, backend="onnxruntime", threads=1, tasks=["quality"], runs=2)
    assert (record["photos"], record["errors"]) == (2, [])


def test_the_sustained_table_compares_the_last_window_with_the_first(quick, tmp_path, capsys):
    assert main([*quick, "--sustain", "0.001", "--out", str(tmp_path / "out")]) == 0
    first, *_, last = json.loads((tmp_path / "out/bench.json").read_text())["sustained"]["windows"]
    assert f"took {first['photos_per_s'] / last['photos_per_s']:.2f} times as long" in capsys.readouterr().out


@pytest.mark.parametrize(
    "wrong", ["--runs 0", "--sustain 0", "--sustain nan", "--sustain inf", "--threads 0", "--tasks toes"]
)
def test_a_value_that_cannot_work_is_wrong_usage(quick, wrong):
    assert main([*quick, *wrong.split()]) == 2


def test_no_readable_photo_gives_an_error_and_no_figures(quick, tmp_path, capsys):
    (tmp_path / "eye.jpg").write_bytes(b"")
    assert main(quick) == 1
    printed = capsys.readouterr()
    assert printed.out == "" and "eye.jpg" in printed.err
