"""The seam to the optional extras, which a board does not install."""

from collections.abc import Iterator
from contextlib import contextmanager

from edgeverify.base.errors import BundleError


@contextmanager
def needs_extra(task: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise BundleError(
            f"{task} needs the {extra} extra ({error.name} is missing); "
            f"in the source folder run: pip install '.[{extra}]'"
        ) from error
