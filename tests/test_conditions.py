"""The conditions at a door, against what their physics predicts."""

import cv2
import numpy as np
import pytest

from edgeverify.face.register import MEAN_FACE, Face, Similarity, warp
from edgeverify_export.data.conditions import kinds
from edgeverify_export.data.conditions.kinds import HELD_OUT, KINDS, TRAINED, at_a_door
from edgeverify_export.data.conditions.shot import Shot
from scenes import ANA, face

SEEDS = range(8)
EYE, MOUTH = np.s_[49:55, 35:42], np.s_[89:96, 50:62]


def portrait():
    return Shot(warp(face(ANA), Similarity(1, -10), 112, 112), Face(MEAN_FACE))


def plain(level=128):
    return Shot(np.full((112, 112, 3), level, np.uint8), Face(MEAN_FACE))


def under(name, shot, seed=0, severity=1.0):
    return KINDS[name](shot, np.random.default_rng(seed), severity)


def change(shot, other):
    return cv2.absdiff(shot.image, other.image).mean()


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("gain", [0.45, 1, 2.5 + 1j])
def test_a_kind_changes_a_copy_of_any_picture_and_is_seeded(name, gain):
    placement = Similarity(gain, 40 + 5j)
    shot = Shot(warp(portrait().image, placement.inverse(), 333, 401), Face(placement(MEAN_FACE)))
    before = shot.image.copy()
    first, again = (under(name, shot, severity=np.float64(1)) for _ in "ab")
    assert (first.image.shape, first.image.dtype) == (before.shape, np.uint8)
    assert np.array_equal(shot.image, before) and np.array_equal(first.image, again.image)
    assert not np.array_equal(first.image, before)
    assert first.face.distance(shot.face) < 0.05


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_is_worse_at_a_higher_severity(name):
    shot = portrait()
    mild, severe = (sum(change(shot, under(name, shot, seed, severity)) for seed in SEEDS) for severity in (0.1, 1))
    assert severe > mild


@pytest.mark.parametrize("name", ["wide_lens", "camera_height"])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_points_move_with_the_picture(name, seed):
    across, down = np.meshgrid(np.arange(112), np.arange(112))
    chart = Shot(np.dstack([2 * across, 2 * down, 0 * down]).astype(np.uint8), Face(MEAN_FACE))
    bent = under(name, chart, seed)
    shown = [cv2.getRectSubPix(bent.image, (1, 1), point.tolist())[0, 0, :2] / 2 for point in bent.face.points]
    assert np.abs(shown - MEAN_FACE).max() < 1


def test_a_camera_is_as_often_above_as_below():
    noses = np.array([under("camera_height", plain(), seed).face.points[2, 1] - MEAN_FACE[2, 1] for seed in range(40)])
    assert (noses > 2).sum() > 10 and (noses < -2).sum() > 10


def test_motion_takes_any_direction_and_keeps_the_face_in_place():
    dot = plain(0)
    dot.image[55:58, 55:58] = 255
    directions = set()
    for seed in range(30):
        moments = cv2.moments(under("motion", dot, seed).image[..., 0])
        assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == pytest.approx((56, 56), abs=0.5)
        doubled = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])
        directions.add(round(doubled / (np.pi / 2)) % 4)
    assert len(directions) == 4


@pytest.mark.parametrize("seed", SEEDS)
def test_backlight_leaves_the_face_darker_than_the_sky(seed):
    wide = Shot(np.full((300, 300, 3), 128, np.uint8), Face(MEAN_FACE + 94))
    image = under("backlight", wide, seed).image
    assert image[140:170, 135:165].mean() < 90 and np.percentile(image, 90) > 170


def test_infrared_is_grey_and_forgets_the_tone_of_the_skin():
    dark, fair = (under("infrared", plain(level)).image for level in (60, 200))
    assert np.ptp(dark, axis=2).max() == 0
    assert dark.mean() == pytest.approx(fair.mean(), abs=2)


@pytest.mark.parametrize(("name", "covered", "free"), [("mask", MOUTH, EYE), ("sunglasses", EYE, MOUTH)])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_cover_hides_its_own_part_of_the_face(name, covered, free, seed):
    showing = cv2.absdiff(under(name, plain(200), seed).image, under(name, plain(0), seed).image) / 200
    assert showing[covered].max() < 0.2 and showing[free].min() == 1


def test_a_door_applies_only_the_kinds_given_in_the_order_of_their_stages(monkeypatch):
    applied = []
    for stage in kinds._STAGES:
        for name in stage:
            monkeypatch.setitem(stage, name, lambda shot, *_, name=name: applied[-1].append(name) or shot)
    random = np.random.default_rng(0)
    for _ in range(100):
        applied.append([])
        at_a_door(plain(), random, TRAINED, 3)
    assert {name for names in applied for name in names} == KINDS.keys() - {*HELD_OUT, "squeeze"}
    assert all(names == sorted(names, key=list(KINDS).index) for names in applied)
    assert max(map(len, applied)) == 3
