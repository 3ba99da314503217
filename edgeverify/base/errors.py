"""What the library raises. Each message gives the thing, the fault and the next step."""

from collections.abc import Iterable


class EdgeVerifyError(Exception):
    """A fault that the user can act on."""


class UsageError(EdgeVerifyError):
    """The request itself makes no sense."""


class InputError(EdgeVerifyError):
    """A picture, video, manifest or settings file can't be used."""


class NoFaceError(EdgeVerifyError):
    """Nothing that was offered for enrolment holds a usable face."""


class UnknownPersonError(EdgeVerifyError):
    """Nobody of that name is enrolled."""


class CameraError(EdgeVerifyError):
    """The camera can't be opened, or stopped."""


class BundleError(EdgeVerifyError):
    """A bundle can't be built, read or run."""


class StoreError(EdgeVerifyError):
    """The store can't be read or changed."""


class DiskFullError(StoreError):
    """The disk took no change, most likely because it is full."""


class DoorError(EdgeVerifyError):
    """The service, its reader or its relay failed."""


def explain(error: BaseException) -> str:
    """One line for any exception."""
    if isinstance(error, EdgeVerifyError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'a file'}: {error.strerror}; check the path, its permissions and the disk"
    return f"unexpected {type(error).__name__}: {' '.join(str(error).split())[:300]}; please report this"


def suggestion(word: str, known: Iterable[str]) -> str:
    """The next step for a word that is not one of the known ones."""
    import difflib

    choices = list(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from: {', '.join(choices)}"
