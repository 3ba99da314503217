"""Getting the publishers' networks: from a folder, or from their hub, and only ever with the pinned SHA-256."""

import hashlib
import http.client
import os
import queue
import threading
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from edgeverify.base.disk import cache_folder, write_atomically
from edgeverify.base.errors import BundleError
from edgeverify.base.named_files import kept_or_opened

TIMEOUT = 5.0
"""Seconds of silence after which the hub counts as out of reach."""


@dataclass(frozen=True)
class Hub:
    address: str
    variable: str
    """Of the environment. It names a mirror."""


HUGGING_FACE = Hub("https://huggingface.co", "HF_ENDPOINT")
GITHUB = Hub("https://raw.githubusercontent.com", "EDGEVERIFY_GITHUB_ENDPOINT")


@dataclass(frozen=True)
class Model:
    repository: str
    file: str
    size: int
    sha256: str
    licence: str
    hub: Hub = HUGGING_FACE
    folder: str = "resolve/main"
    """What stands between the repository and the file in its address."""

    def matches(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256


YUNET = Model(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    232_589,
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    "MIT",
)
SFACE = Model(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    10_667_852,
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    "Apache-2.0",
)


def _minifasnet(file: str, size: int, sha256: str) -> Model:
    folder = "83329c97ba1153e2bbdd374dee1b5d33a7367dc7/engine/src/main/assets/live"
    return Model("minivision-ai/Silent-Face-Anti-Spoofing-APK", file, size, sha256, "Apache-2.0", GITHUB, folder)


MINIFASNET = (
    (
        _minifasnet("model_1.param", 19_226, "88d3202267126ba3733ac4b606830d125fa0089449173b38b333dd15d4cef8d2"),
        _minifasnet("model_1.bin", 1_821_388, "60ba49675c24bc3533ccdc997499389955d3c8f7a9244ecee8bce929eea23509"),
    ),
    (
        _minifasnet("model_2.param", 21_459, "bfb10dec01036d2515779e604b00b7311e9a67d0777a8c43974f5e9735cd27b0"),
        _minifasnet("model_2.bin", 1_812_716, "03318b9102e16321f171bf308609ce070d1c2d715c6b9213cdde4e0748a4421a"),
    ),
)
"""The layers and the weights of each of its two networks."""


def fetch(model: Model, folder: Path | None) -> bytes:
    if folder is not None:
        path = folder / model.file
        try:
            data = _read(path, model)
        except OSError as error:
            raise BundleError(f"{path} can't be read: {error.strerror}; put it there from {_url(model)}") from error
        if not model.matches(data):
            raise BundleError(f"{path} has the wrong SHA-256; get it again from {_url(model)}")
        return data
    cached = cache_folder() / "models" / model.file
    with suppress(OSError):
        if model.matches(data := _read(cached, model)):
            return data
    data = _download(model)
    with suppress(OSError):  # A cache that can't be written only costs another download.
        cached.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(cached, data)
    return data


def _read(path: Path, model: Model) -> bytes:
    with kept_or_opened(path) as file:
        return file.read(model.size + 1)


def _url(model: Model) -> str:
    address = os.environ.get(model.hub.variable) or model.hub.address
    return f"{address.rstrip('/')}/{model.repository}/{model.folder}/{model.file}"


def _download(model: Model) -> bytes:
    chunks: queue.Queue[bytes | Exception] = queue.Queue()

    def receive() -> None:
        # On a thread, because a socket's timeout covers neither the name look-up nor trying each address in turn.
        try:
            with urllib.request.urlopen(_url(model), timeout=TIMEOUT) as response:
                left = model.size + 1
                while chunk := response.read1(min(left, 1 << 16)):
                    chunks.put(chunk)
                    left -= len(chunk)
            chunks.put(b"")
        except (OSError, ValueError, http.client.HTTPException) as error:
            chunks.put(error)

    threading.Thread(target=receive, daemon=True).start()
    data, advice = bytearray(), "try again, or name a folder that holds it with --models"
    with tqdm(desc=model.file, total=model.size, unit="B", unit_scale=True, disable=None, leave=False) as bar:
        try:
            while chunk := chunks.get(timeout=TIMEOUT):
                if isinstance(chunk, Exception):
                    raise BundleError(f"{model.file} could not be downloaded ({chunk}); {advice}") from chunk
                data += chunk
                bar.update(len(chunk))
        except queue.Empty:
            raise BundleError(f"{model.file} could not be downloaded (the hub is silent); {advice}") from None
    if not model.matches(bytes(data)):
        raise BundleError(f"{model.file} arrived with the wrong SHA-256; {advice}")
    return bytes(data)
