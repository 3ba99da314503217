"""A camera that shows what it is told to."""

from collections.abc import Callable, Generator, Iterable

from edgeverify.base.arrays import Image
from edgeverify.capture.frames import Frame


class ScriptedCamera:
    """A camera that shows these pictures without waiting. A function among them is called at that moment."""

    name = "script"

    def __init__(self, pictures: Iterable[Image | Callable[[], object]], rate: float = 15) -> None:
        self._pictures, self._rate = pictures, rate

    def frames(self, deadline: float = 0) -> Generator[Frame, None, None]:
        for index, picture in enumerate(self._pictures):
            if callable(picture):
                picture()
            else:
                yield Frame(picture, index / self._rate)
