import csv
import json
import re
import tracemalloc
from dataclasses import replace
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest
from drawn_results import DECLARED, drawn_patient, drawn_result, drawn_row, write_results
from hypothesis import given
from hypothesis import strategies as st

from edgeretina_runtime.batch.log import ResultLog
from edgeretina_runtime.batch.tables import Tables
from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.bundle.pipeline import Pipeline
from edgeretina_runtime.measurements.catalogue import MEASUREMENTS, Measurement
from edgeretina_runtime.report import page
from edgeretina_runtime.report.outputs import describe_outputs
from edgeretina_runtime.report.pictures import save_pictures
from edgeretina_runtime.results.result import Quality


class Page(HTMLParser):
    """A report as a browser without scripts reads it, and the worklist that its script would show."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.urls, self.texts, self.lines = [], [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, [name for name, _ in attrs]))
        self.urls += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        if self.cdata_elem not in ("script", "style"):
            self.texts.append(data)
        elif self.tags[-1] == ("script", ["id", "type"]):
            self.lines = [line for _, line in json.loads(data)["lines"]]


@pytest.fixture
def report_of(tmp_path, screener):
    def write(rows, pipeline=screener.pipeline):
        write_results(tmp_path, rows, pipeline)
        return Page(tmp_path / "report.html")

    return write


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_sheet_gives_probabilities_thresholds_units_and_why_a_value_is_empty(report_of):
    text = report_of([drawn_row()]).text

    assert "Probability Threshold Glaucoma flagged 75.0% 30.0% Cataract 0.1% 40.0% Normal" in text
    assert (
        "CRAE disc diameters 0.085 (153 µm) AVR ratio — 1" in text and "1 Too few veins were found." in text
    )
    assert "Arteries Veins Bifurcations count 12 0" in text
    assert "not a medical device" in text and "does not rule out disease" in text


def test_a_retake_gives_each_reason_with_its_advice(report_of):
    quality = Quality(0.1, ["blurred", "too_dark"], ["Focus.", "Raise the flash."])
    text = report_of([drawn_row(outcome="retake", quality=quality)]).text
    assert "Blurred. Focus. Too dark. Raise the flash." in text


def test_a_photo_that_looks_like_the_other_eye_is_pointed_out(report_of):
    assert "given as the right eye, but it looks like a left eye" in report_of([drawn_row(eye="right")]).text
    assert "given as" not in report_of([drawn_row()]).text


def test_a_patient_with_one_cleared_eye_and_one_missing_is_not_shown_as_cleared(report_of):
    report = report_of(drawn_patient("7", left="no_finding"))
    assert [line["outcome"] for line in report.lines] == ["retake"]
    assert "Retake Not cleared. Another photo is needed. The right eye has no photo." in report.text


def test_a_referral_sheet_names_the_person_the_day_and_the_reason(report_of):
    rows = drawn_patient("7", "refer", "no_finding", Name="A. Example", DOB="1960-04-12")
    rows[0]["explanation"] = "The probability of referable_dr is 0.750, and it refers from 0.300."
    text = report_of(rows).text
    assert "Referral sheet · fundus photographs Patient 7 Name A. Example DOB 1960-04-12" in text
    assert "Screened 2026-01-05 10:30 UTC" in text
    assert (
        "Left eye: The probability of referable diabetic retinopathy is 75.0%, and it refers from 30.0%"
        in text
    )


def test_outcomes_are_counted_and_the_most_pressing_come_first(report_of):
    outcomes = ["no_finding", None, "not_fundus", "retake", "refer"]
    rows = [drawn_row(source=str(outcome), outcome=outcome) for outcome in outcomes]
    report = report_of(
        [*rows, {"source": "a.tif", "error": "It is cut short."}, *drawn_patient("7", "refer")]
    )

    assert "7 All 2 Refer 1 Error 1 Retake 1 Not a retina 1 No outcome 1 No finding" in report.text
    names = [line["name"] for line in report.lines]
    assert names == ["7", "refer", "a.tif", "retake", "not_fundus", "None", "no_finding"]
    assert "It is cut short." in report.text


def test_an_urgent_referral_is_on_top_and_marks_its_patient(report_of, tmp_path):
    likelier = {"glaucoma": {"probability": 0.99, "flagged": True}}
    routine = drawn_patient("1", "refer")[0] | {"diseases": likelier}
    first, other = drawn_patient("2", "refer", "no_finding")
    stray = drawn_row(source="stray.jpg", outcome="retake", urgent=True)
    report = report_of([routine, stray, first, other, first | {"urgent": True}])

    assert [(line["name"], line["status"]) for line in report.lines] == [
        *(("2", "urgent"), ("1", "refer"), ("stray.jpg", "retake"))
    ]
    assert report.text.count("Urgent referral sheet") == 1 and "Left eye Refer urgently" in report.text
    assert [line["urgent"] for line in table(tmp_path / "patients.csv")] == ["0", "1"]


def test_each_eye_shows_its_grade_and_the_patient_has_the_higher(report_of, tmp_path):
    first, other = drawn_patient("1", "refer", "no_finding")
    report = report_of([first | {"dr_grade": 3}, other | {"dr_grade": 0}, *drawn_patient("2", "retake")])

    assert "grade 3 of 4 (severe)" in report.text and "grade 0 of 4 (none)" in report.text
    assert [line["dr_grade"] for line in table(tmp_path / "results.csv")][:3] == ["3", "0", ""]
    assert [line["dr_grade"] for line in table(tmp_path / "patients.csv")] == ["3", ""]


def test_declared_outputs_reach_the_table_and_the_sheet_by_their_types(report_of, tmp_path):
    like = {each.type: each for each in DECLARED}
    declared = [
        replace(like["value"], name="grade", keys=["grade"], unit=""),
        replace(like["value"], name="absent", keys=["absent"]),
        replace(
            like["mask"],
            name="spots",
            keys=["spots"],
            names=["red", "pale"],
            colours=[[255, 0, 0], [255, 255, 0]],
        ),
        replace(like["scores"], name="mine", keys=[]),
        replace(like["point"], name="tip", keys=[]),
    ]
    found = {"grade": 2, "absent": None, "spots": {"red": 0.0125, "counts": {"red": 3}}}
    found |= {"outputs": {"mine": {"scar": 0.25}, "tip": [10.2, 20]}, "files": {"spots_mask": "s.png"}}
    text = report_of([drawn_row() | found | {"output_types": describe_outputs([*DECLARED, *declared])}]).text

    assert (
        "Grade 2 Spots: red 1.25% of the field's square Spots: red 3 found Mine: scar 25% Tip: x 10" in text
    )
    expected = {"grade": "2", "spots_red": "0.0125", "spots_counts_red": "3", "mine_scar": "0.25"}
    expected |= {"tip_x": "10.2", "tip_y": "20", "spots_mask": "s.png"}
    assert table(tmp_path / "results.csv")[0].items() >= expected.items()


def test_a_conjunctiva_report_has_nothing_of_the_retina(report_of, screener):
    bundle = Bundle(replace(screener.bundle.manifest, kind="conjunctiva"), screener.bundle.files)
    nothing = {
        "vessels": None,
        "disc": None,
        "fovea": None,
        "measurements": {},
        "eye": None,
        "eye_seen": None,
    }
    row = drawn_result(**nothing).to_dict() | {"patient": "7", "files": {"overlay": "a.jpg"}}
    retinal = r"(?i)\b(retina|right eye|left eye|disc|cup|artery|avr|measurements?)\b"
    assert re.search(retinal, report_of([row]).text)
    assert not re.search(retinal, report_of([row], Pipeline(bundle, screener.pipeline.backend)).text)


def test_an_empty_batch_has_a_report(report_of):
    assert "0 All" in report_of([]).text


def test_every_measurement_in_the_catalogue_is_shown_once_and_explained(report_of):
    measurements = {
        name: Measurement(7001 + index, definition.unit)
        for index, (name, definition) in enumerate(MEASUREMENTS.items())
    }
    text = report_of([drawn_row(measurements=measurements)]).text

    for name, measured in measurements.items():
        assert text.partition("Whole eye")[2].count(str(measured.value)) == 1
        assert MEASUREMENTS[name].description in text


def test_every_link_leads_to_a_file_in_the_folder_whatever_its_name(report_of, tmp_path):
    files = save_pictures(drawn_result(), tmp_path, "眼底 #1 50%25 & 'x'", masks=True)
    urls = [urlsplit(url) for url in report_of([drawn_row(files=files)]).urls]

    assert not any(url.scheme or url.netloc for url in urls)
    assert {unquote(url.path) for url in urls if url.path} == set(files.values())


PIECES = [
    "<b>",
    "</script>",
    "</noscript>",
    "<!--",
    '"',
    "'",
    "&amp;",
    "{{ 7 * 7 }}",
    "#",
    "%",
    "眼",
    "عين",
    "a",
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join))
def test_names_and_messages_stay_text(report_of, text):
    def rows(text):
        described = {
            "patient": text,
            "visit": text,
            "manifest": {text: f"{text}!"},
            "files": {"overlay": text},
        }
        return [drawn_row(source=f"{text}.jpg", **described), {"source": "a.jpg", "error": text}]

    plain, marked_up = report_of(rows("plain")), report_of(rows(text))
    assert marked_up.tags == plain.tags
    assert f"This file was not screened. {text}" in marked_up.text
    assert text in marked_up.texts and marked_up.lines[0]["name"] == text


def test_a_file_name_that_is_not_unicode_is_shown_with_escapes(report_of):
    report = report_of([drawn_row(source="caf\udce9.jpg", files={"overlay": "caf\udce9.jpg"})])
    assert "caf\\udce9.jpg" in report.text
    assert "caf%E9.jpg" in report.urls


def test_a_patients_sheet_keeps_its_address_as_others_come_and_outcomes_change(report_of):
    (alone,) = report_of(drawn_patient("7", "no_finding")).lines
    lines = report_of([*drawn_patient("1", "refer"), *drawn_patient("7", "no_finding", "no_finding")]).lines
    assert [line["id"] == alone["id"] for line in lines] == [False, True]


def test_an_update_reads_only_what_is_new_and_writes_what_a_fresh_start_would(
    tmp_path, screener, monkeypatch
):
    def files():
        paths = [path for path in tmp_path.rglob("*.*") if path.suffix in (".csv", ".js", ".json", ".html")]
        return {path: re.sub(rb"written <time.*", b"", path.read_bytes()) for path in paths}

    monkeypatch.setattr(page, "SHEETS_PER_PART", 3)
    rows = [row for number in range(10) for row in drawn_patient(str(number), "no_finding", "no_finding")]
    write_results(tmp_path, rows, screener.pipeline)
    log, read = ResultLog(tmp_path), set()
    (tables := Tables(log, screener.pipeline)).update()
    log.append(log.read("0") | {"outcome": "refer"})
    log.append(log.read("1") | {"photo_id": "new", "patient": "10"})
    monkeypatch.setattr(log, "read", lambda photo_id: read.add(photo_id) or ResultLog.read(log, photo_id))
    tables.update()
    assert read == {*"012345", "18", "19", "new"}  # the first part of the sheets, and the last

    updated = files()
    for path in updated:
        path.unlink()
    Tables(ResultLog(tmp_path), screener.pipeline).update()
    assert files() == updated and len(list(tmp_path.glob("sheets/*"))) == 3


def test_rows_are_not_kept_in_memory(tmp_path, screener):
    def peak_bytes(count):
        write_results(tmp_path, [drawn_row(unused="x" * 20_000)] * count, screener.pipeline)
        tracemalloc.start()
        Tables(ResultLog(tmp_path), screener.pipeline).update()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(220) < peak_bytes(20) + 1_000_000  # the 200 more rows are 4 MB


def test_a_failure_while_writing_leaves_the_last_report(report_of, tmp_path, monkeypatch):
    def full_disk(probability):
        raise OSError("No space left on device")

    before = report_of([drawn_row()]).text
    monkeypatch.setitem(page._environment().filters, "precise_percent", full_disk)
    with pytest.raises(OSError, match="No space"):
        report_of([drawn_row(), drawn_row()])

    assert Page(tmp_path / "report.html").text == before and not list(tmp_path.glob(".*"))
