"""What a second run does to a result folder. Patient 1 has the photos `l.png` and `r.png`."""

import json
import shutil

import pytest

BOTH_EYES = ("photos/l.png,1,L", "photos/r.png,1,R")


@pytest.fixture
def first_run(scripted):
    def run(right="healthy", *options):
        scripted.put("photos/l.png")
        scripted.put("photos/r.png", right)
        scripted.write("m.csv", *BOTH_EYES)
        assert scripted.screen("m.csv", *options)[0] == 0

    return run


@pytest.mark.parametrize("kind", ["poor", "damaged", None])
def test_an_eye_that_is_corrected_to_an_unusable_photo_is_no_longer_cleared(scripted, first_run, kind):
    first_run()
    assert scripted.patients() == [("1", "no_finding")]
    if kind:
        scripted.put("photos/other.png", kind)
    scripted.write("m.csv", BOTH_EYES[0], "photos/other.png,1,R")
    scripted.screen("m.csv")
    assert scripted.patients() == [("1", "retake")]
    assert ("photos/r.png", "1") in scripted.table("results.csv", "source", "unlisted")


def test_a_referral_stays_when_its_photo_is_deleted_and_still_listed(scripted, first_run):
    first_run("sick")
    scripted.put("photos/r2.png")
    scripted.write("m.csv", *BOTH_EYES, "photos/r2.png,1,R")
    (scripted.root / "photos/r.png").unlink()
    status, printed = scripted.screen("m.csv")
    assert status == 1 and "r.png does not exist" in printed
    assert scripted.patients() == [("1", "refer")] and len(scripted.rows()) == 3


def test_a_referral_stays_when_a_healthy_photo_takes_its_place(scripted, first_run):
    first_run("sick")
    scripted.put("photos/r.png")
    scripted.screen("m.csv")
    ((outcome, explanation),) = scripted.patients("outcome", "explanation")
    assert outcome == "refer" and "no longer lists this photo" in explanation


def test_a_photo_that_the_manifest_gives_to_another_patient_takes_its_referral_along(scripted, first_run):
    first_run("sick")
    scripted.write("m.csv", BOTH_EYES[0], "photos/r.png,2,R")
    scripted.screen("m.csv")
    assert scripted.patients() == [("1", "retake"), ("2", "refer")] and len(scripted.rows()) == 2


@pytest.mark.parametrize("options", [(), ("--tasks", "vessels"), ("--eye", "left"), ("--refer", "myopia")])
def test_patients_stay_when_their_photos_are_screened_as_a_folder(scripted, first_run, options):
    first_run()
    scripted.screen("photos", *options)
    assert scripted.patients() == [("1", "no_finding")] and len(scripted.rows()) == 2


def test_a_patient_stays_referred_when_the_manifest_loses_its_patient_column(scripted, first_run):
    first_run("sick")
    scripted.write("m.csv", *BOTH_EYES, header="image,patinet,eye")
    scripted.screen("m.csv")
    assert scripted.patients() == [("1", "refer")] and len(scripted.rows()) == 2


@pytest.mark.parametrize("options", [("--tasks", "vessels"), ("--refer", "myopia")])
@pytest.mark.parametrize("kind", ["sick", "urgent"])
def test_a_referral_and_its_urgency_stay_through_a_run_that_looks_for_less(
    scripted, first_run, kind, options
):
    first_run(kind)
    scripted.screen("m.csv", *options)
    assert scripted.patients("outcome", "urgent") == [("refer", "1" if kind == "urgent" else "0")]
    assert scripted.table("results.csv", "outcome") == [("no_finding",), ("refer",)]


def test_urgency_stays_when_a_later_bundle_refers_without_it(scripted, first_run):
    first_run("sick")
    left, right = scripted.rows()
    earlier = right | {"urgent": True, "bundle_sha256": "0" * 64}
    (scripted.out / "results.jsonl").write_text(f"{json.dumps(left)}\n{json.dumps(earlier)}\n")
    assert "Earlier referrals that stay" in scripted.screen("m.csv")[1]
    assert scripted.patients("outcome", "urgent") == [("refer", "1")]


def test_both_rows_are_there_when_the_camera_reuses_a_file_name(scripted):
    for kind in ("sick", "healthy"):
        scripted.put("camera/IMG_0001.png", kind)
        scripted.screen("camera")
    assert scripted.table("results.csv", "outcome") == [("refer",), ("no_finding",)]


def test_a_photo_that_is_overwritten_during_a_run_clears_nobody(scripted, first_run):
    first_run("poor")
    scripted.before_photo = lambda row: row["source"].endswith("r.png") and scripted.put("photos/r.png")
    scripted.screen("photos", "--refer", "myopia")
    assert scripted.patients() == [("1", "retake")] and len(scripted.rows()) == 3


@pytest.mark.parametrize("path", ["m.csv", "photos"])
@pytest.mark.parametrize("moves_results", [True, False])
def test_a_moved_project_has_one_row_a_photo(scripted, first_run, path, moves_results):
    first_run()
    sheets, moved = scripted.patients("sheet"), scripted.root.with_name("moved")
    scripted.root.rename(moved)
    if moves_results:
        scripted.root = moved
    else:
        shutil.move(moved / "out", scripted.out)
    assert "0 screened, 2 done before" in scripted.screen(moved / path)[1]
    assert len(scripted.rows()) == 2 and scripted.patients("sheet") == sheets


def test_two_sites_with_one_manifest_name_and_one_id_have_two_patients(scripted):
    for site, eye in (("north", "L"), ("south", "R")):
        scripted.put(f"{site}/eye.png")
        scripted.write(f"{site}/m.csv", f"eye.png,1,{eye}")
        scripted.screen("m.csv", cwd=site)
    assert scripted.patients() == [("1", "retake"), ("1", "retake")]


def test_a_result_folder_that_is_carried_to_another_site_keeps_their_patients_apart(scripted, first_run):
    first_run("sick")
    first_site, scripted.root = scripted.root, scripted.root.with_name("south")
    first_run()
    shutil.rmtree(scripted.out)
    shutil.move(first_site / "out", scripted.out)
    scripted.screen("m.csv")
    assert scripted.patients() == [("1", "refer"), ("1", "no_finding")]


def test_a_copy_whose_original_is_still_there_is_a_photo_of_its_own(scripted, first_run):
    first_run()
    shutil.copytree(scripted.root / "photos", scripted.root / "south" / "photos")
    shutil.copy(scripted.root / "m.csv", scripted.root / "south")
    scripted.screen("m.csv", cwd="south")
    assert len(scripted.patients()) == 2 and len(scripted.rows()) == 4


def test_a_list_that_is_written_over_each_day_keeps_the_earlier_patients(scripted, first_run):
    first_run()
    sheets = scripted.patients("patient", "sheet")
    scripted.put("photos/new.png", "urgent")
    scripted.write("m.csv", "photos/new.png,2,L")
    assert "Urgent referrals: 1." in scripted.screen("m.csv")[1]
    assert scripted.patients("patient", "outcome", "urgent") == [
        ("1", "no_finding", "0"),
        ("2", "refer", "1"),
    ]
    assert scripted.patients("patient", "sheet")[:1] == sheets


def test_an_old_photo_does_not_clear_an_eye_whose_new_photo_failed(scripted):
    for name, kind in (("old.png", "healthy"), ("l.png", "healthy"), ("r.png", "poor")):
        scripted.put(name, kind)
    lines = ("old.png,1,R,2019-03-04", "l.png,1,L,2026-01-05", "r.png,1,R,2026-01-05")
    scripted.write("m.csv", *lines, header="image,patient,eye,Exam Date")
    scripted.screen("m.csv")
    assert scripted.patients("visit", "outcome") == [("2019-03-04", "retake"), ("2026-01-05", "retake")]


def test_an_eye_that_fails_again_in_a_later_run_refers_and_says_why(scripted, first_run):
    first_run("poor")
    scripted.put("photos/r.png", "poor")
    scripted.screen("m.csv")
    ((outcome, explanation),) = scripted.patients("outcome", "explanation")
    assert outcome == "refer" and "right eye could not be judged in two different photos" in explanation


def test_a_limit_on_what_refers_is_shown_wherever_the_outcome_is(scripted):
    scripted.put("photos/l.png")
    scripted.put("photos/r.png", "sick")
    scripted.write("m.csv", *BOTH_EYES)
    assert "limited to myopia: 2" in scripted.screen("m.csv", "--refer", "myopia")[1]
    assert [row["limited_to"] for row in scripted.rows()] == [["myopia"]] * 2
    for table in ("results.csv", "patients.csv"):
        assert set(scripted.table(table, "outcome", "limited_to")) == {("no_finding", "myopia")}
    assert json.loads((scripted.out / "summary.json").read_text())["limited_to"] == {"myopia": 2}
    assert "Limited to: Myopia." in (scripted.out / "report.html").read_text(encoding="utf-8")


def test_a_scale_in_millimetres_is_refused_with_its_row(scripted):
    scripted.put("a.png")
    scripted.write("m.csv", "a.png,0.008", header="image,microns_per_px")
    status, printed = scripted.screen("m.csv")
    assert status == 1 and "row 2" in printed and "millimetres" in printed and not scripted.given


@pytest.mark.parametrize("lists", [["m.csv"], ["m.csv", "next.csv"], ["next.csv"]])
@pytest.mark.parametrize(
    ("first", "second", "outcomes"),
    [
        ("poor", "healthy", ("retake", "no_finding")),
        ("damaged", "healthy", ("retake", "no_finding")),
        ("healthy", "sick", ("no_finding", "refer")),
    ],
)
def test_an_earlier_line_does_not_get_the_photo_of_a_patient_who_has_its_file_name(
    scripted, lists, first, second, outcomes
):
    for right in (first, second):
        scripted.put("photos/l.png")
        scripted.put("photos/r.png", right)
        if right == first:
            scripted.write("m.csv", *BOTH_EYES)
            scripted.screen("m.csv")
    scripted.write(lists[-1], *BOTH_EYES * (lists == ["m.csv"]), "photos/l.png,2,L", "photos/r.png,2,R")
    scripted.screen(*lists)
    status, printed = scripted.screen("m.csv")
    assert scripted.patients() == list(zip("12", outcomes, strict=True)) and len(scripted.rows()) == 4
    assert status == 1 and "r.png has been overwritten" in printed


def test_a_retake_that_was_listed_for_the_wrong_patient_can_be_given_back(scripted, first_run):
    first_run("poor")
    scripted.put("photos/r.png", "sick")
    for patient in "21":
        scripted.write("m.csv", BOTH_EYES[0], f"photos/r.png,{patient},R")
        scripted.screen("m.csv")
    assert scripted.patients() == [("1", "refer")]


def test_a_referral_never_leaves_its_patient_in_silence(scripted, first_run):
    first_run("sick")
    scripted.write("m.csv", "photos/l.png,2,L", "photos/r.png,2,R")
    assert "photos/r.png referred patient 1, and is now listed for patient 2" in scripted.screen("m.csv")[1]


@pytest.mark.parametrize("header", ["Name", "Date of birth", "Site"])
def test_a_new_list_that_gives_an_id_to_someone_else_has_its_own_patients(scripted, header):
    for person, right in (("a", "sick"), ("b", "healthy"), ("b", "poor")):
        scripted.put("photos/l.png")
        scripted.put("photos/r.png", right)
        scripted.write(
            "m.csv", *(f"{each},{person}" for each in BOTH_EYES), header=f"image,patient,eye,{header}"
        )
        scripted.screen("m.csv")
    assert scripted.patients() == [("1", "refer"), ("1", "retake")]


def test_one_damaged_file_at_two_sites_does_not_join_their_patients(scripted):
    for site, kind in (("north", "sick"), ("south", "healthy")):
        scripted.put(f"{site}/l.png", kind)
        (scripted.root / site / "r.png").write_bytes(b"\0" * 512)
        scripted.write(f"{site}/m.csv", "l.png,1,L", "r.png,1,R")
        scripted.screen("m.csv", cwd=site)
        shutil.rmtree(scripted.root / site)
    assert scripted.patients() == [("1", "refer"), ("1", "retake")]
