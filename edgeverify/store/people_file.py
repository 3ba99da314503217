"""Carrying people between stores, in a file protected by a passphrase."""

import base64
import hashlib
import itertools
import json
import math
import os
import struct
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgeverify.base.disk import write_atomically
from edgeverify.base.errors import InputError, UsageError
from edgeverify.base.names import clean_name, name_key
from edgeverify.store.people import Store, clean_card, now_or_after
from edgeverify.store.vault import Vault

MIN_PASSPHRASE = 8
MAX_RECORD_BYTES = 32 << 20
_MAGIC, _FORMAT, _SALT_BYTES = b"edgeverify people ", b"1\n", 16
_LENGTH = struct.Struct("<I")


def _vault(passphrase: str, salt: bytes) -> Vault:
    secret = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
    # OWASP's choice for 32 MB, which the smallest boards can spare.
    return Vault(hashlib.scrypt(secret, salt=salt, n=1 << 15, r=8, p=3, maxmem=64 << 20, dklen=32))


def export_people(store: Store, path: Path, passphrase: str) -> tuple[list[str], list[str]]:
    """Returns who was written, and who could not be because they have no samples."""
    if len(passphrase) < MIN_PASSPHRASE:
        raise UsageError(f"the passphrase is shorter than {MIN_PASSPHRASE} characters; choose a longer one")
    salt = os.urandom(_SALT_BYTES)
    vault = _vault(passphrase, salt)

    def records() -> Iterator[dict[str, Any]]:
        yield {"removals": store.removals()}
        for person in filter(lambda person: person.samples, people):
            samples = [base64.b64encode(sample).decode() for sample in store.samples(person.name)]
            yield vars(person) | {"samples": samples, "cards": store.cards(person.name)}
        yield {"end": True}

    def chunks() -> Iterator[bytes]:
        yield _MAGIC + _FORMAT + salt
        for index, record in enumerate(records()):  # Sealed with its number, so none can be dropped or moved.
            sealed = vault.seal(json.dumps(record).encode(), str(index))
            yield _LENGTH.pack(len(sealed)) + sealed

    with store.database.transaction(write=False):
        people = store.people()
        write_atomically(path, chunks())
    return [each.name for each in people if each.samples], [each.name for each in people if not each.samples]


def is_people_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_people(path: Path, passphrase: Callable[[], str]) -> Iterator[dict[str, Any]]:
    """The file's records. A wrong file or passphrase raises at once; later damage, when it is reached."""
    records = _records(path, passphrase)
    return itertools.chain([next(records, {})], records)


def _records(path: Path, passphrase: Callable[[], str]) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise InputError(f"{path} is not a people file; make one with: edgeverify people export")
        if file.read(len(_FORMAT)) != _FORMAT:
            raise InputError(f"{path} has a newer format; upgrade edgeverify here")
        vault = _vault(passphrase(), file.read(_SALT_BYTES))
        for index in itertools.count():
            (length,) = _LENGTH.unpack(file.read(_LENGTH.size).ljust(_LENGTH.size, b"\0"))
            data = vault.open(file.read(min(length, MAX_RECORD_BYTES)), str(index))
            if data is None and index == 0:
                raise InputError(f"{path} can't be opened: the passphrase is wrong, or the file is damaged; try again")
            if data is None:
                raise InputError(f"{path} is cut short or altered; nothing was changed, so copy it again")
            if (record := json.loads(data)).get("end"):
                return
            yield record


@dataclass
class Merge:
    """Whom an import touched, by name."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    removed_earlier: list[str] = field(default_factory=list)
    """In the file, but removed since that enrolment, and so left out."""
    enrolled_again: list[str] = field(default_factory=list)
    """Removed according to the file, but enrolled here since, and so kept."""


def import_people(
    store: Store,
    records: Iterator[dict[str, Any]],
    template_of: Callable[[list[bytes]], bytes] | None,
    restore: Sequence[str] = (),
) -> Merge:
    """The later of two versions wins, and a removal beats all that is older. With no `template_of`, a dry run."""
    if template_of is None and not store.database.exists():
        with tempfile.TemporaryDirectory() as scratch, Store(Path(scratch)) as empty:  # A dry run makes no store.
            empty.database.create()
            return import_people(empty, records, None, restore)
    merge, restored = Merge(), set(map(name_key, restore))
    try:
        removals = next(records)["removals"]
        with store.database.transaction(keep=template_of is not None):
            for name, when in removals.items():
                person, unseen = store.find(name), _date(when) > store.removed(name)
                store.record_removal(clean_name(name), when)
                if person and not store.find(name):
                    merge.removed.append(person.name)
                elif person and unseen:
                    merge.enrolled_again.append(person.name)
            for record in records:
                _merge_person(store, record, template_of or (lambda _: b""), restored, merge)
    except (ValueError, TypeError, KeyError, AttributeError, StopIteration, UsageError) as error:
        raise InputError(
            f"the people file holds a faulty record ({error}); nothing was changed, so export it again"
        ) from error
    for name in set(merge.removed) & set(merge.added):  # Left, and then joined again.
        merge.removed.remove(name)
    return merge


def _date(value: float) -> float:
    if not 0 <= value < math.inf:
        raise ValueError("a date is out of range")
    return value


def _merge_person(
    store: Store,
    record: dict[str, Any],
    template_of: Callable[[list[bytes]], bytes],
    restored: set[str],
    merge: Merge,
) -> None:
    name = clean_name(record["name"])
    enrolled, samples_changed, cards_changed = (
        _date(record[key]) for key in ("enrolled", "samples_changed", "cards_changed")
    )
    here = store.find(name)
    if enrolled <= store.removed(name):
        if here:
            return
        if name_key(name) not in restored:
            merge.removed_earlier.append(name)
            return
        enrolled = samples_changed = now_or_after(store.removed(name), samples_changed)
    # Samples added to an enrolment never outrank a later one made with --replace.
    new_samples = (
        here is None or (enrolled, samples_changed) > (here.enrolled, here.samples_changed) or not here.samples
    )
    if new_samples:
        samples = [base64.b64decode(sample) for sample in record["samples"]]
        store.put(name, template_of(samples), samples, enrolled=enrolled, changed=samples_changed)
    before = store.cards(name)
    if cards_changed > (here.cards_changed if here else 0):
        cards = [card for card in map(clean_card, record["cards"]) if _may_take(store, card, cards_changed)]
        store.set_cards(name, cards, cards_changed)
    if here is None:
        merge.added.append(name)
    elif new_samples or store.cards(name) != before:
        merge.changed.append(here.name)


def _may_take(store: Store, card: str, when: float) -> bool:
    """A card that two people claim goes to the later claim."""
    holder = store.card_holder(card)
    return holder is None or store.require(holder).cards_changed < when
