"""Pictures as phones, scanners and cameras save them."""

import os
import struct
import subprocess
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest

from edgeverify.capture.photos import read_photo
from edgeverify.diagnostics.bench import time_command
from edgeverify.diagnostics.drawing import drawn_face
from edgeverify.testing.door import COMMAND
from scenes import ANA, BEN, FIXTURES, face, orl, save, scene, video, wall

TURNS = PIL.Image.Transpose
UNDO = {
    2: TURNS.FLIP_LEFT_RIGHT,
    3: TURNS.ROTATE_180,
    4: TURNS.FLIP_TOP_BOTTOM,
    5: TURNS.TRANSPOSE,
    6: TURNS.ROTATE_90,
    7: TURNS.TRANSVERSE,
    8: TURNS.ROTATE_270,
}


@pytest.fixture
def photo():
    return PIL.Image.fromarray(scene(face(ANA, 3)))


@pytest.fixture
def scores_alike(verifier, photo):
    def check(path, within=0.1):
        decision, plain = verifier.check("ana", path), verifier.check("ana", np.asarray(photo))
        return decision.accepted and decision.score == pytest.approx(plain.score, rel=within)

    return check


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation(tmp_path, photo, scores_alike, orientation, suffix):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    stored = photo.transpose(UNDO[orientation]) if orientation > 1 else photo
    stored.save(tmp_path / f"a.{suffix}", exif=exif, quality=95, compression="jpeg")
    assert scores_alike(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("grey.jpg", "L", {}),
        ("palette.png", "P", {}),
        ("palette.gif", "L", {}),
        ("alpha.png", "RGBA", {}),
        ("grey-alpha.png", "LA", {}),
        ("cmyk.jpg", "CMYK", {}),
        ("cmyk.tif", "CMYK", {}),
        ("progressive.jpg", "RGB", {"progressive": True}),
        ("a.webp", "RGB", {}),
        ("a.avif", "RGB", {}),
        ("a.bmp", "RGB", {}),
        ("a.pgm", "L", {}),
        ("UPPER.JPG", "RGB", {}),
        ("misnamed.jpg", "RGB", {"format": "PNG"}),
        ("Zoë 李.png", "RGB", {}),
    ],
)
def test_formats(tmp_path, photo, scores_alike, name, mode, options):
    photo.convert(mode, palette=PIL.Image.Palette.ADAPTIVE).save(tmp_path / name, **options)
    assert scores_alike(tmp_path / name)


def test_a_phones_jpeg_with_a_second_picture_inside(tmp_path, photo, scores_alike):
    photo.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[PIL.Image.fromarray(scene(face(BEN)))])
    assert scores_alike(tmp_path / "a.jpg")


@pytest.mark.parametrize(("suffix", "grey"), [("png", True), ("png", False), ("tif", True), ("pgm", True)])
def test_sixteen_bits(tmp_path, photo, scores_alike, suffix, grey):
    deep = np.asarray(photo.convert("L") if grey else photo).astype(np.uint16) * 257
    assert scores_alike(save(tmp_path / f"deep.{suffix}", deep), within=0.02)


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "renamed.jpg"])
def test_heic(tmp_path, name):
    (tmp_path / name).write_bytes((FIXTURES / "drawn-sideways.heic").read_bytes())
    assert cv2.absdiff(read_photo(tmp_path / name)[0], drawn_face()).mean() < 4


@pytest.mark.parametrize(
    "picture",
    [
        lambda: scene(face(ANA, 3), 26, (4000, 3000), wall((6000, 8000))),
        lambda: scene(face(ANA, 3), 3, (900, 700), wall((3000, 4000))),
        lambda: scene(face(ANA, 3), 0.8, (100, 100)),
        lambda: face(ANA, 3)[17:, 10:82],
    ],
    ids=["huge face", "small face in a large photo", "60 pixels", "no margin"],
)
def test_sizes(tmp_path, scores_alike, picture):
    assert scores_alike(save(tmp_path / "a.jpg", picture()), within=0.25)


def test_locate_answers_in_the_pixels_of_a_huge_file(tmp_path, verifier):
    path = save(tmp_path / "a.jpg", scene(face(ANA), 20, (4000, 3000), wall((6000, 8000))))
    assert max(read_photo(path)[0].shape) <= 2000
    expected = (np.array(verifier.locate(face(ANA)).eyes) - (46, 56)) * 20 + (4000, 3000)
    assert np.array(verifier.locate(path).eyes) == pytest.approx(expected, abs=30)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "mp4"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_cut_short_is_named(cli, home, tmp_path, suffix, share):
    path, picture = tmp_path / f"cut.{suffix}", scene(face(ANA))
    data = (video(path, [picture] * 9) if suffix == "mp4" else save(path, picture)).read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    assert cli("check", "ana", path).refused(6, path.name)
    assert cli("enroll", "cy", path).refused(6, path.name)


def test_stray_system_files_are_passed_over(cli, home, tmp_path):
    folder = save(tmp_path / "album" / "photo.png", face(ANA, 3)).parent
    for name in ("Thumbs.db", "._photo.png", ".DS_Store", "desktop.ini"):
        (folder / name).write_bytes(b"\0\5\26\7")
    ran = cli("check", "ana", folder, "--json")
    assert (ran.code, len(ran.lines), ran.err) == (0, 1, "")


def test_too_many_pixels_are_refused_before_decoding(home, tmp_path):
    data = bytearray(save(tmp_path / "bomb.png", wall((8, 8))).read_bytes())
    data[16:24] = struct.pack(">II", 40_000, 40_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "bomb.png").write_bytes(data)
    code, _, mebibytes = time_command([*COMMAND, "check", "ana", "bomb.png"])
    assert code == 6 and mebibytes < 300


def test_a_huge_file_and_a_pipe_are_refused_unread(cli, home, tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(1 << 30)
    os.mkfifo(tmp_path / "pipe.jpg")
    assert cli("check", "ana", "huge.jpg").refused(6, "larger than")
    assert cli("check", "ana", "pipe.jpg").refused(6, "not a file")


def test_a_phone_video_with_a_rotation_tag(cli, home, tmp_path):
    path = video(tmp_path / "sideways.mp4", [np.rot90(scene(face(ANA, 3))).copy()] * 9)
    data = bytearray(path.read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(data)
    assert cli("check", "ana", path).code == 0


def test_accents_under_the_c_locale(home, tmp_path):
    path = tmp_path / "Zoë 李.pgm"
    path.write_bytes(orl("s10").read_bytes())
    for verb in ("enroll", "check"):
        ran = subprocess.run([*COMMAND, verb, "Zoë", path], env=os.environ | {"LC_ALL": "C"}, capture_output=True)
        assert ran.returncode == 0 and "Zoë" in ran.stdout.decode()
