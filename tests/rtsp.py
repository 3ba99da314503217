"""A real RTSP camera on loopback: FFmpeg encodes what an MJPEG camera shows as H.264, and MediaMTX serves that."""

import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from waiting import wait_until

needs_rtsp = pytest.mark.skipif(
    not (shutil.which("mediamtx") and shutil.which("ffmpeg")), reason="needs mediamtx and ffmpeg on the PATH"
)
_CONFIG = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
paths:
  door:
"""


@contextmanager
def _running(command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as child:
        try:
            yield
        finally:
            child.kill()


@contextmanager
def rtsp_camera(source, folder):
    """Gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config, log, url = folder / "mediamtx.yml", folder / "mediamtx.txt", f"rtsp://127.0.0.1:{port}/door"
    config.write_text(_CONFIG.format(port=port))
    reading = f"-probesize 32 -fflags nobuffer -use_wallclock_as_timestamps 1 -f mpjpeg -i {source.url}"
    encoding = "-c:v libx264 -preset ultrafast -tune zerolatency -pix_fmt yuv420p -g 15 -threads 1"
    with ExitStack() as children:
        children.enter_context(
            _running(["mediamtx", config], stdout=children.enter_context(log.open("wb")), cwd=folder)
        )
        wait_until(lambda: "[RTSP]" in log.read_text())
        children.enter_context(
            _running(f"ffmpeg -v error {reading} {encoding} -f rtsp -rtsp_transport tcp {url}".split())
        )
        wait_until(lambda: "is publishing" in log.read_text())
        yield url
