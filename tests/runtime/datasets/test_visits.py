import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_data import write_manifest

from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.errors import ManifestError


@pytest.fixture
def visits(tmp_path):
    def of_one_patient(columns):
        rows = [
            {"image": f"{n}.jpg", "patient": 1, "eye": "LR"[n % 2]} | dict(zip(columns, cells, strict=True))
            for n, cells in enumerate(zip(*columns.values(), strict=True))
        ]
        return [row.visit for row in read_manifest(write_manifest(tmp_path / "m.csv", rows))]

    return of_one_patient


@pytest.mark.parametrize(
    "header",
    [
        *("Exam Date", "date", "DATE OF EXAMINATION", "StudyDate", "Visit", "Captured at", "Date/Time"),
        *("Visit date (yyyy-mm-dd)", "ClinicDate", "Follow-up date", "Untersuchungstag", "检查日期", "When"),
    ],
)
def test_a_column_of_dates_tells_visits_apart_and_the_time_of_day_does_not(header, visits):
    dates = ["2019-03-04 09:00", "2026-01-05 10:30:00", "2026-01-05T10:32:10Z"]
    assert visits({header: dates}) == ["2019-03-04", "2026-01-05", "2026-01-05"]


@pytest.mark.parametrize("header", ["DOB", "Date of Birth", "Surgery date", "Graded on", "Next visit date"])
def test_a_date_that_is_not_the_photos_is_no_visit(header, visits):
    assert visits({header: ["1960-03-04", "1961-01-05"]}) == ["", ""]


def test_the_exams_date_wins_over_other_dates(visits):
    columns = {"Letter date": ["2026-02-01", "2026-02-02"], "Exam Date": ["2026-01-05"] * 2}
    assert visits(columns) == ["2026-01-05"] * 2


FORMS = ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y%m%d", "%Y:%m:%d %H:%M:%S", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]


@given(
    st.datetimes(datetime.datetime(1990, 1, 1), datetime.datetime(2060, 1, 1)),
    st.sampled_from([*FORMS, "%d.%m.%Y", "%Y年%m月%d日"]),
)
def test_a_day_is_one_visit_in_any_spelling(visits, time, form):
    serial = (time - datetime.datetime(1899, 12, 30)).days + 0.5
    assert visits({"Exam Date": [time.strftime(form), serial]}) == [str(time.date())] * 2


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"date": ["01/02/2026", "13/02/2026"]}, ["2026-02-01", "2026-02-13"]),
        ({"date": ["1/2/26 9:05 AM", "2/13/26 1:00 PM"]}, ["2026-01-02", "2026-02-13"]),
        ({"Date (MM/DD/YYYY)": ["01/02/2026"]}, ["2026-01-02"]),
        ({"date": ["01/02/2026", "1/2/26", "02/01/2026"]}, ["01/02/2026", "01/02/2026", "02/01/2026"]),
        ({"visit": ["Baseline", "baseline", "2.0", "2"]}, ["Baseline", "Baseline", "2", "2"]),
        ({"Round": [1, 1], "date": ["2019-03-04", "2026-01-05"]}, ["1 2019-03-04", "1 2026-01-05"]),
        ({"Year": [2019, 2026]}, ["2019", "2026"]),
        ({"date": ["", "TBD"]}, ["", ""]),
    ],
)
def test_visits_are_named_as_far_as_the_manifest_says(columns, expected, visits):
    assert visits(columns) == expected


@pytest.mark.parametrize("blank", ["", "NA", "0000-00-00", "1900-01-01"])
def test_an_undated_photo_joins_no_other_visit(blank, visits):
    assert len(set(visits({"date": ["2026-01-05", blank, blank]}))) == 3


@pytest.mark.parametrize("dates", [["01/02/2026", "2026-02-01"], ["01/02/2026", "13/02/2026", "02/13/2026"]])
def test_a_date_whose_order_decides_the_visit_is_refused(dates, visits):
    with pytest.raises(ManifestError, match=r"row 2: .*could be 2026-01-02 or 2026-02-01"):
        visits({"date": dates})
