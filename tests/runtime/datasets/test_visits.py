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


@pytest.mark.parametrize("header", ["Surgery date", "Graded on", "Next visit date"])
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


@pytest.mark.parametrize(
    "header", ["Visit type", "Episode", "Exam ID", "Appointment No", "redcap_event_name"]
)
def test_other_names_for_a_visit_tell_them_apart(header, visits):
    assert visits({header: ["a", "b"]}) == ["a", "b"]


@pytest.mark.parametrize("other", [{"Letter date": ["2026-02-01"] * 2}, {"Exam Date": ["", ""]}])
def test_a_vague_or_empty_date_column_does_not_hide_the_one_that_differs(other, visits):
    assert len(set(visits(other | {"Untersuchungstag": ["2019-03-04", "2026-01-05"]}))) == 2


def test_a_unix_time_is_its_day(visits):
    assert visits({"timestamp": [1767607200, 1767607260000, 1551690000.5]}) == [
        *["2026-01-05"] * 2,
        "2019-03-04",
    ]


@pytest.mark.parametrize("header", ["Site", "Hospital", "Patient Name", "Name", "DOB", "Sex"])
def test_two_people_with_one_id_are_not_one_visit(header, visits):
    assert visits({header: ["North", "South", "south"]}) == ["(north)", "(south)", "(south)"]
    assert visits({header: ["North", "", "NORTH "]}) == [""] * 3


def test_a_photos_name_is_not_a_persons(visits):
    assert visits({"name": ["0.jpg", "1"]}) == ["", ""]


@pytest.mark.parametrize("header", ["DOB", "Date of Birth"])
def test_a_date_of_birth_is_no_visit(header, visits):
    assert visits({header: ["1960-03-04"] * 2}) == ["", ""]


@pytest.mark.parametrize(
    "column", [{"Hard exudates": [3, 45000]}, {"Sedated": [1, 2]}, {"validated_by": ["reader 1", "reader 2"]}]
)
def test_a_header_that_only_contains_the_letters_of_date_is_no_visit(column, visits):
    assert visits(column) == ["", ""]
