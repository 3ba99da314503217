import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"  # It is read once, and here a test may write a video before any is read.

import pytest
from hypothesis import HealthCheck, settings

from edgeverify import Verifier
from edgeverify.bundle.archive import classic_bundle, read_bundle
from edgeverify.cli import run
from edgeverify.enrolling.install import install
from edgeverify.testing.door import RunningDoor
from edgeverify.testing.stream import MjpegCamera
from scenes import ANA, BEN, FIXTURES, face, photos, scene

settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_user(tmp_path_factory):
    """No test reads the user's store, settings or cache, or reaches the hub."""
    root = tmp_path_factory.mktemp("user")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("EDGEVERIFY_")]:
            patch.delenv(name)
        patch.setenv("EDGEVERIFY_HOME", str(root / "store"))
        patch.setenv("XDG_CACHE_HOME", str(root / "cache"))
        patch.setenv("HF_ENDPOINT", (root / "no-hub").as_uri())
        patch.setenv("EDGEVERIFY_GITHUB_ENDPOINT", (root / "no-hub").as_uri())
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="session")
def _two_people(tmp_path_factory, _apart_from_the_user):
    home = tmp_path_factory.mktemp("two") / "store"
    with Verifier(home) as verifier:
        install(verifier.store, classic_bundle())
        verifier.enroll("ana", photos(ANA))
        verifier.enroll("ben", photos(BEN))
    return home


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEVERIFY_HOME", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "store"


@pytest.fixture
def home(empty_home, _two_people):
    """A store with the classic bundle, in which ana and ben are enrolled."""
    return shutil.copytree(_two_people, empty_home)


@pytest.fixture
def tiny(tmp_path):
    """The path of another bundle than classic, with no people."""
    (tmp_path / "tiny.evb").write_bytes(read_bundle(FIXTURES / "format-1.evb").with_people({}).pack())
    return tmp_path / "tiny.evb"


@pytest.fixture
def verifier(home):
    with Verifier(home, liveness="off") as verifier:
        yield verifier


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (line,) = self.lines
        return line

    def refused(self, code, *words):
        """Whether it ended with this code and one line that holds these words."""
        (line,) = [line for line in (self.err + self.out).splitlines() if line.startswith("error")]
        assert (self.code, [word for word in words if word not in line]) == (code, []), line
        assert "unexpected" not in line
        return True


@pytest.fixture
def cli(capfd, empty_home):
    def call(*arguments):
        capfd.readouterr()
        code = run([str(argument) for argument in arguments])
        return Ran(code, *capfd.readouterr())

    return call


@pytest.fixture
def names(cli):
    return lambda *arguments: [person["name"] for person in cli("list", "--json", *arguments).lines]


@pytest.fixture
def camera():
    with MjpegCamera(scene(face(ANA))) as stream:
        yield stream


@pytest.fixture
def serve(cli, home, camera, tmp_path):
    cli("card", "add", "ana", "0042")

    @contextmanager
    def start(*arguments, device=None, **settings):
        settings = {"relay": f"file:{tmp_path / 'pin'}", "pulse": 0.1, "liveness": "off", "timeout": 5} | settings
        (home / "config.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
        with RunningDoor(home, "--device", device or camera.url, "--reader", "stdin", *arguments) as door:
            yield door
        assert door.process.returncode in (0, -9)

    return start


@pytest.fixture
def pin(tmp_path):
    return lambda: "".join((tmp_path / "pin").read_text().split())
