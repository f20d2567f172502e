import contextlib
import csv
import datetime
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeretina_runtime.datasets.manifests import read_manifest
from edgeretina_runtime.datasets.splits import split_rows
from edgeretina_runtime.errors import ManifestError

HEADER = ["image", "patient", "eye", "split", "dr_grade", "disc_x"]
BODY = [
    ["photos/a, 1.jpg", "007", "left", "train", 0, 714.5],
    ["photos/眼底.jpg", "008", "right", "val", 3, 12.125],
    ["photos/c.jpg", "009", None, "test", None, 1368],
]


def text(rows, separator=",", encoding="utf-8", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, **options).writerows(rows)
    return file.getvalue().encode(encoding)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def respelled(changes):
    return [[changes.get(cell, cell) for cell in row] for row in [HEADER, *BODY]]


CLEAN = text([HEADER, *BODY])
FORMS = {
    "clean.csv": CLEAN,
    "bom.csv": text([HEADER, *BODY], encoding="utf-8-sig"),
    "unicode.txt": text([HEADER, *BODY], "\t", "utf-16"),
    "tabs.tsv": text([HEADER, *BODY], "\t"),
    "old mac.csv": text([HEADER, *BODY], lineterminator="\r"),
    "quoted.csv": text([HEADER, *BODY], quoting=csv.QUOTE_ALL),
    "semicolons.csv": text([HEADER, *BODY], ";"),
    "decimal commas.csv": text(respelled({714.5: "714,5", 12.125: "12,125"}), ";"),
    "sep line.csv": b"sep=;\n" + text([HEADER, *BODY], ";"),
    "title.csv": text([["Photo"], ["File", "spring camp"], [], HEADER, *BODY]),
    "empty rows.csv": text([HEADER, [], BODY[0], [""] * 6, *BODY[1:], [" "]]),
    "empty columns.csv": text([["", *row, "", ""] for row in [HEADER, *BODY]]),
    "joined.csv": text([HEADER, BODY[0], HEADER, *BODY[1:]]),
    "spaces.csv": text([[f" {'' if cell is None else cell} " for cell in row] for row in [HEADER, *BODY]]),
    "backslashes.csv": CLEAN.replace(b"/", b"\\"),
    "headers.csv": text([["File Name", "PatientID", "Laterality", "Set", "DR Grade", "Disc-X"], *BODY]),
    "initials.csv": text(respelled({"left": "L", "right": "r", "val": "Validation", "test": "Test"})),
    "latin.csv": text(respelled({"left": "O.S.", "right": "OD", "train": "TRAINING", None: "NA"})),
    "book.XLSX": workbook(notes=[["About this file"]], photos=[["Spring camp"], [], HEADER, *BODY]),
}
REFUSED = {
    "no image column": (b"name,grade\na.jpg,1\n", "no column named image"),
    "empty": (b"", "no column named image"),
    "no rows": (b"image,eye\n\n", "row 1: no row follows"),
    "same name twice": (b"image,Eye,eye\na.jpg,L,R\n", "row 1: two columns are named 'eye'"),
    "no image": (b"image,eye\n\na.jpg,L\n,R\n", "row 4: image is empty"),
    "unknown eye": (b"Title\nimage,eye\na.jpg,0\n", "row 3: eye is '0'"),
    "bare comma": (b"image,split\na, b.jpg,test\n", "row 2: the header has 2 cells and this row has 3"),
    "cut off": (b"image,split\na.jpg,test\nb.jpg", "row 3: the header has 2 cells and this row has 1"),
    "open quote": (b'image,split\n"a.jpg,test\nb.jpg,test\n', "row 2: .*stray quote"),
    "two stray quotes": (b'image,split\n"a.jpg,test\nb.jpg",test\n', "row 2: .*stray quote"),
    "windows-1252": ("image\na.jpg\né.jpg\n".encode("cp1252"), "row 3: the text is not UTF-8"),
    "total": (b"image,dr_grade\na.jpg,1\nTotal,1\n", "row 3: image is 'Total'"),
    "rounded id": (b"image,patient\na.jpg,1.23457E+15\n", "row 2: patient is 1.23457E"),
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(data, name="manifest.csv"):
        (tmp_path / name).write_bytes(data)
        return read_manifest(tmp_path / name)

    return write_and_read


def meaning(row):
    return [row.photo, row.patient, row.eye, row.split, row.number("dr_grade"), row.number("disc_x")]


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_rows(name, read, tmp_path):
    assert [meaning(row) for row in read(FORMS[name], name)] == [
        [tmp_path / row[0], *row[1:]] for row in BODY
    ]


@pytest.mark.parametrize("case", REFUSED)
def test_an_unclear_manifest_is_refused_with_the_row_and_the_cause(case, read):
    data, message = REFUSED[case]
    with pytest.raises(ManifestError, match=rf"manifest\.csv.*{message}"):
        read(data)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.xls", CLEAN, "Save it as CSV UTF-8 or as xlsx"),
        ("a.xlsx", CLEAN, "is damaged"),
        ("a.xlsx", workbook(train=[HEADER, BODY[0]], test=[HEADER, BODY[1]]), "several sheets: train, test"),
        ("a.xlsx", workbook(all=[["image", "split"], ["a.jpg", '="test"']]), "row 2: a formula has no saved"),
    ],
    ids=["xls", "not a workbook", "two tables", "formula"],
)
def test_an_unclear_workbook_is_refused(name, data, message, read):
    with pytest.raises(ManifestError, match=message):
        read(data, name)


def edited_workbook(rows, edit):
    book = openpyxl.load_workbook(io.BytesIO(workbook(photos=rows)))
    edit(book["photos"])
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("form", "shown"),
    [("00000", "00712"), ("00", "712"), ('"P"0000', "P0712"), ("00\\-000", "00-712"), ("0.00", "712")],
)
def test_a_workbooks_id_keeps_the_zeros_that_its_cell_shows(form, shown, read):
    def edit(sheet):
        sheet["B2"].number_format = form

    (row,) = read(edited_workbook([["image", "patient"], ["a.jpg", 712]], edit), "a.xlsx")
    assert row.patient == shown


def test_a_merged_cell_belongs_to_each_of_its_rows(read):
    def edit(sheet):
        sheet.merge_cells("B2:B3")
        sheet.merge_cells("C2:C3")

    rows = [["image", "patient", "Exam Date"], ["a.jpg", 7, datetime.date(2026, 1, 2)], ["b.jpg"], ["c.jpg"]]
    found = [(row.patient, row.visit) for row in read(edited_workbook(rows, edit), "a.xlsx")]
    assert found == [("7", "2026-01-02"), ("7", "2026-01-02"), ("", "")]


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path, tmp_path / "gone.csv"):
        with pytest.raises(ManifestError, match="cannot be opened"):
            read_manifest(path)


def test_a_manifests_own_columns_are_kept_as_written(read):
    (row,) = read(b"File Name;Eye;HbA1c (%);Site;;\na\\b.jpg;OS;6,50;NA;;\n")
    assert row.original == {"File Name": "a\\b.jpg", "Eye": "OS", "HbA1c (%)": "6,50", "Site": "NA"}
    assert (row.cells["hba1c_(%)"], row.cells["file_name"], row.cells["eye"]) == ("6,50", "a\\b.jpg", "left")


def test_a_column_named_image_wins_over_its_other_names(read):
    (row,) = read(b"path,image,type\nold/a.jpg,a.jpg,photo\n")
    assert (row.cells["image"], row.cells["path"]) == ("a.jpg", "old/a.jpg")


@pytest.mark.parametrize("split", ["external", "2", "NA", "tset"])
def test_an_unknown_split_never_trains_but_can_be_screened(split, read):
    rows = read(f"image,split\na.jpg,train\nb.jpg,{split}\n".encode())
    assert rows[1].photo.name == "b.jpg"
    with pytest.raises(ManifestError, match=f"row 3: split is '{split}'"):
        split_rows([rows[0].manifest])


@pytest.mark.parametrize("placeholder", ["NA", "n/a", "Unknown", "-", "?"])
def test_a_placeholder_is_no_patient(placeholder, read):
    assert read(f"image,patient\na.jpg,{placeholder}\n".encode())[0].patient == ""


@pytest.mark.parametrize(
    ("cell", "value"),
    [("TRUE", 1), ("no", 0), ("1.0", 1), ("-2e1", -20), ('"0,125"', 0.125), ("1.234", 1.234), ("#N/A", None)],
)
def test_numbers_are_read_as_spreadsheets_write_them(cell, value, read):
    assert read(f"image,x\na.jpg,{cell}\n".encode())[0].number("x") == value


@pytest.mark.parametrize(
    "lines",
    ['image,x\na,"1,234"', "image;x\na;1.234", "image;x\na;1.234,5", "image,x\na,inf", "image,x\na,1_0"],
)
def test_a_number_that_could_be_misread_is_refused(lines, read):
    with pytest.raises(ManifestError, match="row 2: x is"):
        read(lines.encode())[0].number("x")


def test_text_from_pandas_or_a_web_page_means_the_same(read):
    (row,) = read("image,patient,keywords\na.jpg,1001.0,normal\xa0fundus\n".encode())
    assert (row.patient, row.text("keywords")) == ("1001", "normal fundus")


def test_another_machines_drive_is_named(read):
    with pytest.raises(ManifestError, match=r"row 2: .* is on a Windows drive"):
        _ = read(b"image,av\na.jpg,D:\\labels\\a.png\n")[0].file("av")


@pytest.mark.parametrize("name", ["clean.csv", "unicode.txt", "decimal commas.csv", "title.csv", "book.XLSX"])
@given(
    edits=st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 9),
            st.binary(max_size=3) | st.sampled_from([b'"', b",", b";", b"\n", b"\r", b"\0", b"image"]),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_a_damaged_manifest_raises_only_manifest_errors(name, read, edits):
    data = bytearray(FORMS[name])
    for share, length, replacement in edits:
        start = int(share * len(data))
        data[start : start + length] = replacement
    with contextlib.suppress(ManifestError):
        for row in read(bytes(data), name):
            _, _, eye, split, *_ = meaning(row)
            assert eye in ("left", "right", None) and split in ("train", "val", "test", "")
