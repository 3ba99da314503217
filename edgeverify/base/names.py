"""People's names: what is allowed, when two are the same, and how text is shown."""

import re
import unicodedata
from collections.abc import Sequence

from edgeverify.base.errors import UsageError

MAX_LENGTH = 200
_JOINERS = "\u200c\u200d"  # Invisible, but part of Persian and Indic spelling.


def _is_hidden(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") and character not in _JOINERS


def clean_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name).strip(" ")
    if not name.strip():
        raise UsageError("the name is empty; give the person's name")
    if len(name) > MAX_LENGTH:
        raise UsageError(f"the name is longer than {MAX_LENGTH} characters; shorten it")
    if any(map(_is_hidden, name)):
        raise UsageError(f"the name {name!r} holds a control character or is not UTF-8; type it again")
    if name[0] in "=+-@":
        raise UsageError(f"the name {name!r} would be read as a formula or an option; start it with another character")
    return name


def name_key(name: str) -> str:
    """Equal for spellings that differ only in case, spacing or Unicode form."""
    return unicodedata.normalize("NFC", " ".join(unicodedata.normalize("NFD", name).casefold().split()))


def printable(text: str) -> str:
    """One line that can't move the cursor or change the terminal."""
    return "".join(ascii(character)[1:-1] if _is_hidden(character) else character for character in text)


def first_few(texts: Sequence[str], most: int) -> str:
    """As a list in a message."""
    return ", ".join([*texts[:most], "..."] if len(texts) > most else texts)


def without_secrets(text: str) -> str:
    """The text, with each URL cut down to its scheme, host and port. Any other part can hold a password or a token."""

    def shorten(match: re.Match[str]) -> str:
        scheme, rest = match.groups()
        if scheme == "file":  # A relay.
            return match[0]
        account, _, place = rest.rpartition("@")
        # After a slash or a question mark, an @ may be inside the password, so what follows may be too.
        host = re.match(r"(\[[\w:.%]+\]|[\w.-]+)(:\d{1,5})?(?=[/?#]|[,;:.)'\]]*$)", place)
        if re.search("[/?]", account) or not host:
            return f"{scheme}://..."
        ending = re.search(r"[,;:)'\]]*$", place[host.end() :])  # Of the sentence around it.
        return f"{scheme}://{host[0]}{ending[0] if ending else ''}"

    return re.sub(r"\b([a-zA-Z][\w+]+):/+((?:.*@)?\S+)", shorten, text)
