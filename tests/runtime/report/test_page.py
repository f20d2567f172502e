import tracemalloc
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest
from drawn_results import drawn_result, write_results
from hypothesis import given
from hypothesis import strategies as st

from edgeretina_runtime.errors import UsageError
from edgeretina_runtime.measurements.catalogue import MEASUREMENTS, Measurement
from edgeretina_runtime.report import page, write_report
from edgeretina_runtime.report.pictures import save_pictures
from edgeretina_runtime.results.result import Quality


class Page(HTMLParser):
    """A report as a browser without scripts reads it."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.urls, self.numbers, self.texts = [], [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, [name for name, _ in attrs]))
        self.urls += [value for name, value in attrs if name in ("src", "href")]
        self.numbers += [int(value) for name, value in attrs if name == "data-number"]

    def handle_data(self, data):
        self.texts.append(data)


def report_of(out, rows):
    write_results(out, rows)
    write_report(out)
    return Page(out / "report.html")


def row(**changes):
    return drawn_result(**changes).to_dict()


def test_a_sheet_gives_probabilities_flags_units_and_why_a_value_is_empty(tmp_path):
    text = report_of(tmp_path, [row()]).text

    assert "Glaucoma 75% Flagged Cataract <1% Normal 20%" in text
    assert "CRAE 0.085 (153 µm) disc diameters AVR — 1 ratio — 1 Too few veins were found." in text
    assert "Arteries Veins Unit Bifurcations 12 0 count" in text
    assert "not a medical device" in text
    assert "does not rule out disease" in text


def test_a_retake_gives_each_reason_with_its_advice(tmp_path):
    quality = Quality(0.1, ["blurred", "too_dark"], ["Focus.", "Raise the flash."])
    text = report_of(tmp_path, [row(outcome="retake", quality=quality)]).text
    assert "Blurred. Focus. Too dark. Raise the flash." in text


def test_a_photo_that_looks_like_the_other_eye_is_pointed_out(tmp_path):
    assert (
        "given as the right eye, but it looks like a left eye" in report_of(tmp_path, [row(eye="right")]).text
    )
    assert "given as" not in report_of(tmp_path, [row()]).text


def test_outcomes_are_counted_and_the_most_pressing_come_first(tmp_path):
    outcomes = ["no_finding", None, "not_fundus", "retake", "refer", "refer"]
    rows = [row(outcome=outcome) for outcome in outcomes] + [{"source": "a.tif", "error": "It is cut short."}]
    report = report_of(tmp_path, rows)

    assert "7 All photos 2 Refer 1 Error 1 Retake 1 Not a retina 1 No outcome 1 No finding" in report.text
    assert report.numbers == [5, 6, 7, 4, 3, 2, 1]
    assert "It is cut short." in report.text


def test_an_empty_batch_has_a_report(tmp_path):
    assert "0 All photos" in report_of(tmp_path, []).text


def test_every_measurement_in_the_catalogue_is_shown_once_and_explained(tmp_path):
    measurements = {
        name: Measurement(7001 + index, definition.unit)
        for index, (name, definition) in enumerate(MEASUREMENTS.items())
    }
    sheet = report_of(tmp_path, [row(measurements=measurements)]).text.partition("Whole eye")[2]

    for name, measured in measurements.items():
        assert sheet.count(str(measured.value)) == 1
        assert MEASUREMENTS[name].description in sheet


def test_every_link_leads_to_a_file_in_the_folder_whatever_its_name(tmp_path):
    files = save_pictures(drawn_result(), tmp_path, "眼底 #1 50%25 & 'x'", masks=True)
    urls = [urlsplit(url) for url in report_of(tmp_path, [row() | {"files": files}]).urls]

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
def test_names_and_messages_stay_text(tmp_path, text):
    def rows(text):
        described = {"patient": text, "manifest": {text: text}, "files": {"overlay": text}}
        return [row(source=text) | described, {"source": text, "error": text}]

    plain, marked_up = report_of(tmp_path, rows("plain")), report_of(tmp_path, rows(text))
    assert marked_up.tags == plain.tags
    assert f"This file was not screened. {text}" in marked_up.text
    assert text in marked_up.texts


def test_a_file_name_that_is_not_unicode_is_shown_with_escapes(tmp_path):
    report = report_of(tmp_path, [row(source="caf\udce9.jpg") | {"files": {"overlay": "caf\udce9.jpg"}}])
    assert "caf\\udce9.jpg" in report.text
    assert "caf%E9.jpg" in report.urls


def test_a_large_batch_is_split_with_referrals_first_and_old_parts_go(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "PHOTOS_PER_PART", 3)
    names = ["report.html", "report.part2.html", "report.part3.html"]
    report_of(tmp_path, [row(outcome=outcome) for outcome in ["no_finding", "refer"] * 4])

    parts = [Page(tmp_path / name) for name in names]
    assert [part.numbers for part in parts] == [[2, 4, 6], [8, 1, 3], [5, 7]]
    assert all(set(names) <= set(part.urls) and "8 All photos 4 Refer" in part.text for part in parts)

    report_of(tmp_path, [row()] * 3)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "results.jsonl"]


def test_rows_are_not_kept_in_memory(tmp_path):
    def peak_bytes(rows):
        write_results(tmp_path, [{"source": "a.jpg", "error": "x" * 20_000}] * rows)
        tracemalloc.start()
        write_report(tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(500) < peak_bytes(50) + 1_000_000  # the 450 more rows are 9 MB


@pytest.mark.parametrize("line", ['{"source": "cut sh', "[]", '{"source": "a.jpg", "outcome": "cured"}'])
def test_a_damaged_line_is_named(tmp_path, line):
    (tmp_path / "results.jsonl").write_text('{"source": "a.jpg", "error": "?"}\n' + line)
    with pytest.raises(UsageError, match="Line 2 of"):
        write_report(tmp_path)


def test_a_failure_while_writing_leaves_the_last_report(tmp_path, monkeypatch):
    def full_disk(probability):
        raise OSError("No space left on device")

    before = report_of(tmp_path, [row()]).text
    monkeypatch.setattr(page, "percent", full_disk)
    with pytest.raises(OSError, match="No space"):
        report_of(tmp_path, [row(), row()])

    assert Page(tmp_path / "report.html").text == before
    assert len(list(tmp_path.iterdir())) == 2
