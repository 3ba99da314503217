import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeverify.face.quality import yaw
from edgeverify.face.register import MEAN_FACE, Crop, Face, Similarity, with_shifted_eyes
from edgeverify.face.sample import Sample
from edgeverify_export.networks.extractor import eye_shifts

poses = st.builds(
    lambda scale, roll, x, y: Similarity(scale * np.exp(1j * roll), complex(x, y)),
    st.floats(0.6, 4),
    st.floats(-0.5, 0.5),
    st.floats(250, 350),
    st.floats(250, 350),
)


@given(poses)
def test_a_pose_is_recovered_from_the_points(pose):
    found = Face(pose(MEAN_FACE)).pose
    assert (found.gain, found.shift) == pytest.approx((pose.gain, pose.shift))
    assert pose.inverse()(pose(MEAN_FACE)) == pytest.approx(MEAN_FACE)


@given(poses)
def test_an_eye_lands_on_its_target_at_any_size_and_roll(pose):
    points, (rows, columns) = pose(MEAN_FACE), np.mgrid[:900, :900]
    spot = np.exp(-((columns - points[0, 0]) ** 2 + (rows - points[0, 1]) ** 2) / (3 * abs(pose.gain)) ** 2)
    crop = Crop(112, 112, MEAN_FACE).cut((255 * spot).astype(np.uint8), points)
    centre = [np.average(axis, weights=crop) for axis in np.mgrid[:112, :112][::-1]]
    assert centre == pytest.approx(MEAN_FACE[0], abs=0.1)


@given(st.lists(st.floats(-0.3, 0.3), min_size=4, max_size=4))
def test_tilting_a_flat_face_does_not_turn_it(tilt):
    assert yaw(Face(MEAN_FACE @ (np.eye(2) + np.reshape(tilt, (2, 2))))) == pytest.approx(yaw(Face(MEAN_FACE)))


def test_there_are_24_different_perturbed_copies_after_the_original():
    copies = [with_shifted_eyes(MEAN_FACE, shift) for shift in eye_shifts(True)]
    assert len({copy.tobytes() for copy in copies}) == 25
    assert copies[0] == pytest.approx(MEAN_FACE)


def test_a_sample_is_small_and_keeps_its_points():
    sample = Sample.cut(np.zeros((3000, 3000, 3), np.uint8), Face(MEAN_FACE * 10 + 900))
    assert max(sample.image().shape) == 320
    assert sample.face.box[3] == pytest.approx(160, abs=1)
