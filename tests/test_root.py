"""Root acts as the store's owner, and keeps only the files that it named."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from edgeverify.testing.door import COMMAND
from scenes import ANA, STRANGER, face, orl, people_folder, save, scene, video

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
OWNER = 65534


@pytest.fixture
def owned(home, tmp_path):
    """The store, as the service's user has it. The working folder is root's alone."""
    tmp_path.chmod(0o700)
    with tempfile.TemporaryDirectory() as folder:
        store = shutil.copytree(home, Path(folder, "store"))
        for path in (Path(folder), store, *store.iterdir()):
            os.chown(path, OWNER, OWNER)
        yield store


@pytest.fixture
def sudo(owned):
    def call(*arguments):
        environment = os.environ | {"EDGEVERIFY_HOME": str(owned), "EDGEVERIFY_PASSPHRASE": "correct horse"}
        return subprocess.run([*COMMAND, *map(str, arguments)], env=environment, capture_output=True, text=True)

    return call


def test_the_owners_config_reaches_nothing_of_roots(sudo, owned, tmp_path):
    secret = video(tmp_path / "secret.mp4", [scene(face(STRANGER))] * 30)
    (owned / "config.toml").write_text(f"device = '{secret}'\nrelay = 'file:{tmp_path / 'made'}'")
    for command in (["enroll", "cy"], ["check", "ana"], ["doctor"], ["relay-off"]):
        ran = sudo(*command)
        assert ran.returncode == 6 and "Permission denied" in ran.stdout + ran.stderr, command
    shutil.move(owned / "key", tmp_path / "key")
    (owned / "config.toml").write_text(f"key_file = '{tmp_path / 'key'}'")
    assert "Permission denied" in sudo("list").stderr and not (tmp_path / "made").exists()


def test_root_still_reads_and_writes_the_files_that_it_names(sudo, owned, tiny, tmp_path):
    members = people_folder(tmp_path / "members", [STRANGER, "s10"], 3)
    photo, clip = save(tmp_path / "ana.png", face(ANA)), video(tmp_path / "ana.mp4", [scene(face(ANA))] * 30)
    for path in (tiny, photo):
        path.chmod(0o600)
    commands = [
        ["enroll", "--people", members],
        ["enroll", "cy", members / "s10"],
        ["check", "ana", photo, clip, orl(ANA, 6)],
        ["people", "export", "people.evp"],
        ["people", "import", "people.evp"],
        ["bundle", "install", tiny],
        ["doctor", "--device", clip],
    ]
    for command in commands:
        assert (ran := sudo(*command)).returncode == 0, ran.stdout + ran.stderr
    assert {path.stat().st_uid for path in owned.iterdir()} == {OWNER}
    assert [(tmp_path / name).stat().st_uid for name in ("people.evp", "doctor.jpg")] == [0, 0]


def test_an_export_that_fails_leaves_the_earlier_file_and_says_why(sudo, owned, tmp_path):
    sudo("people", "export", "people.evp")
    before = (tmp_path / "people.evp").read_bytes()
    assert "No such file" in sudo("people", "export", "absent/people.evp").stderr
    (owned / "key").write_bytes(bytes(32))
    assert sudo("people", "export", "people.evp").returncode == 6
    assert (tmp_path / "people.evp").read_bytes() == before and not list(tmp_path.glob(".*.part"))
