"""Over any sequence of edits and runs, a result folder never loses a referral or invents a clearance.

The model knows each photo by its hash and each patient by their site, and shares no code with the folder's.
"""

import contextlib
import hashlib
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from scripted_clinic import KINDS, ScriptedClinic

from edgeretina_runtime.batch.log import ResultLog

SITES, EYES = ("north", "south"), ("left", "right")
A_SITE, A_KIND = st.sampled_from(SITES), st.sampled_from(["healthy", "healthy", *KINDS])
A_FILE = st.sampled_from([f"{number}.png" for number in range(6)])
CELLS = {
    "file": A_FILE,
    "patient": st.sampled_from(["1", "2", "3", ""]),
    "eye": st.sampled_from(EYES),
    "date": st.sampled_from(["2026-01-05", "2019-03-04"]),
    "note": st.sampled_from(["", "seen"]),
}
AN_INDEX = st.integers(0, 7)
OPTIONS = st.sampled_from(
    [(), (), (), ("--tasks", "vessels"), ("--tasks", "diseases"), ("--refer", "myopia"), ("--no-masks",)]
)


class Line(NamedTuple):
    file: str
    patient: str
    eye: str
    date: str = "2026-01-05"
    note: str = ""


class Project(RuleBasedStateMachine):
    """Two sites, each with `photos/` and `m.csv`, that use the same file names and patient IDs."""

    def __init__(self, screener):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp())
        self.clinic = ScriptedClinic(self.scratch / "project", screener)
        self.lines = {site: [] for site in SITES}
        self.kinds = {}  # by hash, as all of these are
        self.lost = []  # the path and the bytes of each photo that was deleted or overwritten
        self.most_rows = defaultdict(lambda: 1)
        self.renamed = set()
        self.last_read = {}  # by site and line, the photo that the line named when it last could be read
        # A visit is a site, a patient and a date.
        self.vouched = defaultdict(set)  # by visit, each eye and photo that the manifest last gave it
        self.ever_listed = defaultdict(set)  # by visit
        self.owners = {}  # by photo, the visits for which it was surely screened in full

    def teardown(self):
        shutil.rmtree(self.scratch)

    @initialize(kinds=st.lists(A_KIND, min_size=8, max_size=8))
    def open_the_clinics(self, kinds):
        for site in SITES:
            for number in range(4):
                self.take_a_photo(site, f"{number}.png", kinds.pop())
                self.lines[site].append(Line(f"{number}.png", str(1 + number // 2), EYES[number % 2]))
        self.run_manifests(["north"], (), False, None)

    @rule(site=A_SITE, file=A_FILE, kind=A_KIND)
    def take_a_photo(self, site, file, kind):
        self.delete_a_photo(site, file)
        self.clinic.put(f"{site}/photos/{file}", kind)
        self.kinds[self.photo_at(site, file)] = kind

    @rule(site=A_SITE, file=A_FILE)
    def delete_a_photo(self, site, file):
        if (path := self.path(site, file)).exists():
            self.lost.append((site, file, path.read_bytes()))
            path.unlink()

    @rule()
    def restore_a_photo(self):
        if self.lost:
            site, file, content = self.lost.pop()
            self.delete_a_photo(site, file)
            self.path(site, file).write_bytes(content)

    @rule(site=A_SITE, old=A_FILE, new=A_FILE)
    def rename_a_photo(self, site, old, new):
        if self.path(site, old).exists() and not self.path(site, new).exists():
            self.renamed.add(self.photo_at(site, old))
            self.path(site, old).rename(self.path(site, new))
            self.lines[site] = [
                each._replace(file=new) if each.file == old else each for each in self.lines[site]
            ]

    @rule(site=A_SITE, line=st.builds(Line, **CELLS))
    def add_a_line(self, site, line):
        self.lines[site].append(line)

    @rule(site=A_SITE, index=AN_INDEX)
    def remove_a_line(self, site, index):
        if len(lines := self.lines[site]) > 1:
            del lines[index % len(lines)]

    @rule(site=A_SITE, index=AN_INDEX, cell=st.one_of(st.tuples(st.just(k), v) for k, v in CELLS.items()))
    def correct_a_cell(self, site, index, cell):
        lines = self.lines[site]
        lines[index % len(lines)] = lines[index % len(lines)]._replace(**dict([cell]))

    @rule()
    def move_the_project(self):
        self.clinic.root = self.clinic.root.rename(f"{self.clinic.root}+")

    @rule(site=A_SITE, options=OPTIONS, is_absolute=st.booleans())
    def run_a_folder(self, site, options, is_absolute):
        patients = self.clinic.patients("sheet")
        if any(self.path(site, "").iterdir()):
            self.run_twice([self.path(site, "") if is_absolute else "photos", *options], site)
            assert set(self.clinic.patients("sheet")) >= set(patients)

    @rule(
        sites=st.sampled_from([["north"], ["south"], SITES]),
        options=OPTIONS,
        is_absolute=st.booleans(),
        cut=st.sampled_from([None, None, None, (0, "ctrl-c"), (1, "ctrl-c"), (1, "kill")]),
    )
    def run_manifests(self, sites, options, is_absolute, cut):
        for site in sites:
            lines = (",".join(each._replace(file=f"photos/{each.file}")) for each in self.lines[site])
            self.clinic.write(f"{site}/m.csv", *lines, header="image,patient,eye,Exam Date,note")
            self.note_listing(site, is_whole=not (cut or options))
        paths = [self.clinic.root / site / "m.csv" for site in sites]
        paths = paths if is_absolute else ["m.csv", *(f"../{site}/m.csv" for site in sites[1:])]
        if cut:
            return self.run_and_stop([*paths, *options], sites[0], *cut)
        self.run_twice([*paths, *options], sites[0])
        for site in () if options else sites:
            self.check_that_the_healthy_are_cleared(site)

    def run_twice(self, arguments, cwd):
        status, printed = self.clinic.screen(*arguments, cwd=cwd)
        assert status in (0, 1), printed
        self.check_the_tables()
        before = self.clinic.rows()
        assert "(0 screened" in self.clinic.screen(*arguments, cwd=cwd)[1]
        assert self.clinic.rows() == before

    def run_and_stop(self, arguments, cwd, photos, how):
        def stop(row):
            if len(self.clinic.given) == last:
                raise KeyboardInterrupt

        last = len(self.clinic.given) + photos
        # A killed run neither compacts its log nor writes its tables.
        killed = mock.patch.object(ResultLog, "compact", side_effect=OSError)
        with (
            mock.patch.object(self.clinic, "before_photo", stop),
            killed if how == "kill" else contextlib.nullcontext(),
        ):
            self.clinic.screen(*arguments, cwd=cwd)
        if how == "kill":
            self.clinic.put("other/new.png")
            self.clinic.screen("other")
        self.check_the_tables()

    def note_listing(self, site, is_whole):
        vouched, visits_of = defaultdict(set), defaultdict(set)
        for line in self.lines[site]:
            if photo := self.photo_at(site, line.file):
                self.last_read[site, line] = photo
            if line.patient:
                visit = site, line.patient, line.date
                vouched[visit].add((line.eye, self.last_read.get((site, line))))
                self.ever_listed[visit].add(photo)
                visits_of[photo].add(visit)
        visits_of.pop(None, None)
        for visit, photos in self.vouched.items():
            photos -= {each for each in photos if visit not in visits_of.get(each[1], [visit])}
        self.vouched |= vouched
        for photo, visits in visits_of.items():
            self.owners[photo] = visits if is_whole else visits & self.owners.get(photo, set())
        for photo, count in Counter(self.photo_at(site, line.file) for line in self.lines[site]).items():
            self.most_rows[photo] = max(self.most_rows[photo], count)

    def check_the_tables(self):
        given = defaultdict(set)
        for row in self.clinic.given:
            given[row["photo_sha256"]] |= {row.get("outcome", "error"), row.get("urgent") and "urgent"}
        rows = defaultdict(list)
        for photo, *cells in self.clinic.table(
            "results.csv", "photo_sha256", "outcome", "urgent", "unlisted"
        ):
            rows[photo].append(cells)
        patients = self.patients()

        for photo, outcomes in given.items():
            if "error" in outcomes:
                continue
            assert rows[photo], "a photo has left the table"
            counted = [each for each in rows[photo] if not (each[2] and photo in self.renamed)]
            assert len(counted) <= self.most_rows[photo], "a row has doubled"
            owners = [patients.get(visit) for visit in self.owners.get(photo, ())]
            assert None not in owners, "a patient has left the table"
            if "refer" in outcomes:
                assert "refer" in [outcome for outcome, _, _ in rows[photo]], "a photo's referral is lost"
                assert all(outcome == "refer" for outcome, *_ in owners), "a patient's referral is lost"
            if "urgent" in outcomes:
                assert "1" in [urgent for _, urgent, _ in rows[photo]], "a photo's urgency is lost"
                assert all(urgent == "1" for _, urgent, _ in owners), "a patient's urgency is lost"

        for visit, (outcome, _, limited_to) in patients.items():
            if outcome == "no_finding":
                cleared = {
                    eye
                    for eye, photo in self.vouched[visit]
                    if "no_finding" in given[photo] and (self.kinds[photo] == "healthy" or limited_to)
                }
                assert cleared == set(EYES), "a clearance is invented"

    def check_that_the_healthy_are_cleared(self, site):
        """Or a folder that cleared nobody would pass."""
        healthy, patients = defaultdict(set), self.patients()
        for line in self.lines[site]:
            if line.patient and self.kinds.get(self.photo_at(site, line.file)) == "healthy":
                healthy[site, line.patient, line.date].add(line.eye)
        for visit, eyes in healthy.items():
            if eyes == set(EYES) and not {"sick", "urgent"} & set(
                map(self.kinds.get, self.ever_listed[visit])
            ):
                assert patients[visit][0] == "no_finding"

    def patients(self):
        lines = self.clinic.patients(
            "manifest_location", "patient", "visit", "outcome", "urgent", "limited_to"
        )
        found = {(Path(where).parent.name, patient, visit): rest for where, patient, visit, *rest in lines}
        assert len(found) == len(lines), "a patient has doubled"
        return found

    def path(self, site, file):
        return self.clinic.root / site / "photos" / file

    def photo_at(self, site, file):
        path = self.path(site, file)
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None


@pytest.mark.parametrize("examples", [40, pytest.param(1000, marks=pytest.mark.soak)])
def test_a_result_folder_never_loses_a_referral_or_invents_a_clearance(screener, examples):
    budget = settings(max_examples=examples, stateful_step_count=30)
    run_state_machine_as_test(lambda: Project(screener), settings=budget)
