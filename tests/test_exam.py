"""The measurement made during training, with networks whose answers are known."""

import numpy as np

from edgeverify.face.register import MEAN_FACE, Face
from edgeverify_export.data.conditions.shot import Shot
from edgeverify_export.graphs.channels import SFACE_CROP
from edgeverify_export.training.exam import Exam, Group
from edgeverify_export.training.material import labelled_faces
from edgeverify_export.training.targets import centred, pulled_together
from scenes import ANA, BEN, orl

PEOPLE = np.arange(4)


def group(levels, kinds=None):
    shots = [Shot(np.full((112, 112, 3), level, np.uint8), Face(MEAN_FACE)) for level in levels]
    return Group(shots, PEOPLE, kinds and np.array(kinds))


def by_level(image):
    """Takes each grey level for another person."""
    return [np.eye(8, dtype=np.float32)[image[:, 0, 0, 0]]]


def test_marks_count_probes_that_are_lost_and_people_whom_a_condition_makes_alike():
    probes = {"clean": group([0, 1, 2, 3]), "poor": group([0, 7, 7, 7], ["fog", "fog", "fog", "mud"])}
    exam = Exam(enrolled=group(PEOPLE), probes=probes, level=group(PEOPLE), tilted=group([0, 1, 3, 2]))
    marks = exam.marks(by_level, SFACE_CROP)
    assert marks == {"fnmr_clean": 0, "fnmr_poor": 0.75, "fnmr_tilted": 0.5, "fmr_alike": 1 / 3}


def test_targets_draw_one_person_together_and_leave_the_others():
    targets = pulled_together(np.diag([1.0, 5, 2, 3]), ["ana", "ana", "ben"])
    assert targets.tolist() == [[2, 1, 0, 0], [1, 2, 0, 0], [0, 0, 3, 0], [0, 0, 0, 1]]
    assert np.allclose(centred(np.eye(2)), np.array([[1, -1], [-1, 1]]) / 2**0.5)


def test_labelled_faces_pass_over_tables_that_are_no_manifests(tmp_path):
    (tmp_path / "set").mkdir()
    for person in (ANA, BEN):
        (tmp_path / f"set/{person}.pgm").write_bytes(orl(person).read_bytes())
    (tmp_path / "set.csv").write_text(f"path,person,split\nset/{ANA}.pgm,ana,world\nset/{BEN}.pgm,ben,dev")
    (tmp_path / "turns.csv").write_text("clip,seconds\n1,0.04")
    columns = ",".join(f"{point}_{axis}" for point in ("eye1", "eye2", "nose", "mouth1", "mouth2") for axis in "xy")
    lines = [f"set/{person}.pgm,{','.join(map(str, MEAN_FACE.ravel()))}" for person in (ANA, BEN)]
    (tmp_path / "model-labelled-points.csv").write_text("\n".join([f"path,{columns}", *lines]))
    assert [example.identity[1] for example in labelled_faces(tmp_path, ("world",))] == ["ana"]
