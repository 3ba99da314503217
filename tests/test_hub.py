"""The real download code, against a server on loopback."""

import hashlib
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from edgeverify.base.errors import BundleError
from edgeverify_export.networks import hub

DATA = bytes(range(256)) * 1000
MODEL = hub.Model("maker/net", "net.onnx", len(DATA), hashlib.sha256(DATA).hexdigest(), "MIT")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The path at which the hub has the model."""
    path = tmp_path / "hub/maker/net/resolve/main/net.onnx"
    path.parent.mkdir(parents=True)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "hub")) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv(hub.GITHUB.variable, f"http://127.0.0.1:{server.server_port}/github")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield path
        server.shutdown()


def test_a_model_is_downloaded_once(served):
    served.write_bytes(DATA)
    assert hub.fetch(MODEL, None) == DATA
    served.unlink()
    assert hub.fetch(MODEL, None) == DATA


@pytest.mark.parametrize("data", [DATA[:-1], DATA * 2, DATA[::-1]], ids=["short", "long", "altered"])
def test_other_bytes_are_refused_and_not_kept(served, tmp_path, data):
    served.write_bytes(data)
    for folder in (None, served.parent):
        with pytest.raises(BundleError, match="SHA-256"):
            hub.fetch(MODEL, folder)
    assert not list((tmp_path / "cache").rglob("*.onnx"))


def test_a_refusal_says_what_to_do(served):
    with pytest.raises(BundleError, match=r"404.*--models"):
        hub.fetch(MODEL, None)


def test_a_silent_hub_is_given_up(monkeypatch):
    monkeypatch.setattr(hub, "TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(BundleError, match="could not be downloaded"):
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        hub.fetch(MODEL, None)


def test_minifasnet_is_asked_for_at_its_pinned_commit(served, tmp_path):
    model = replace(hub.MINIFASNET[1][1], size=MODEL.size, sha256=MODEL.sha256)
    commit = "minivision-ai/Silent-Face-Anti-Spoofing-APK/83329c97ba1153e2bbdd374dee1b5d33a7367dc7"
    path = tmp_path / "hub/github" / commit / "engine/src/main/assets/live/model_2.bin"
    path.parent.mkdir(parents=True)
    path.write_bytes(DATA)
    with pytest.raises(BundleError, match="SHA-256"):
        hub.fetch(hub.MINIFASNET[1][1], None)
    assert hub.fetch(model, None) == DATA
