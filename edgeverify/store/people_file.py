"""The people file: a store's records and samples, under a passphrase."""

import base64
import hashlib
import itertools
import json
import os
import struct
import unicodedata
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from edgeverify.base.errors import InputError, UsageError
from edgeverify.base.named_files import open_input, write_output
from edgeverify.base.names import clean_name, name_key
from edgeverify.base.typed import from_json
from edgeverify.store import format1
from edgeverify.store.cards import clean_card
from edgeverify.store.dossier import MAX_SAMPLES, Dossier, of_kind
from edgeverify.store.people import Store
from edgeverify.store.records import Card, CardList, Enrolment, Record, Withdrawal, decode, digest, encode
from edgeverify.store.vault import Vault

FORMAT = 2
MIN_PASSPHRASE = 8
MAX_BLOCK_BYTES = 32 << 20
MAX_PART_BYTES = 100 << 20
_MAGIC, _SALT_BYTES = b"edgeverify people ", 16
_LENGTH = struct.Struct("<I")
_WITHDRAWALS_TO_A_PART = 1000
_LATEST_DATE = 2e11
"""Seconds. Python can't show a date much later than this."""


@dataclass(frozen=True)
class Part:
    """All the records under one name, with the samples that they mention; or some withdrawals, under no name."""

    name: str | None
    records: list[Record]
    samples: list[bytes] = field(default_factory=list)


def parts_of(store: Store) -> Iterator[Part]:
    """Revocations are all there. Someone who has only a template is not: no other bundle could use it."""
    withdrawals = [store.ledger.revealed(record) for record in store.ledger.withdrawals()]
    for start in range(0, len(withdrawals), _WITHDRAWALS_TO_A_PART):
        yield Part(None, withdrawals[start : start + _WITHDRAWALS_TO_A_PART])
    for name in store.ledger.names():
        records = store.ledger.under(name)
        dossier = Dossier(records)
        if not any(enrolment.samples for enrolment in dossier.in_use):
            records = [record for record in records if not isinstance(record, Enrolment | Card | CardList)]
        wanted = dict.fromkeys(each for enrolment in of_kind(Enrolment, records) for each in enrolment.samples)
        if records:
            yield Part(name, list(map(store.ledger.revealed, records)), store.samples(name, wanted))


def write_people(store: Store, path: Path, passphrase: str) -> None:
    if len(passphrase) < MIN_PASSPHRASE:
        raise UsageError(f"the passphrase is shorter than {MIN_PASSPHRASE} characters; choose a longer one")
    salt = os.urandom(_SALT_BYTES)
    vault = _vault(passphrase, salt)

    def blocks() -> Iterator[bytes]:
        for part in parts_of(store):
            yield json.dumps({"records": list(map(encode, part.records)), "samples": len(part.samples)}).encode()
            yield from part.samples
        yield json.dumps({"end": True}).encode()

    def chunks() -> Iterator[bytes]:
        yield b"%s%d\n%s" % (_MAGIC, FORMAT, salt)
        for index, block in enumerate(blocks()):  # Sealed with its number, so none can be dropped or moved.
            sealed = vault.seal(block, str(index))
            yield _LENGTH.pack(len(sealed)) + sealed

    with store.database.transaction(write=False):
        write_output(path, chunks())


def is_people_file(path: Path) -> bool:
    with open_input(path) as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_people(path: Path, passphrase: Callable[[], str]) -> Iterator[Part]:
    """A wrong file or passphrase raises at once; later damage, when it is reached."""
    parts = _parts(path, passphrase)
    return itertools.chain(list(itertools.islice(parts, 1)), parts)


def _vault(passphrase: str, salt: bytes) -> Vault:
    secret = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
    # OWASP's choice for 32 MB, which the smallest boards can spare.
    return Vault(hashlib.scrypt(secret, salt=salt, n=1 << 15, r=8, p=3, maxmem=64 << 20, dklen=32))


def _parts(path: Path, passphrase: Callable[[], str]) -> Generator[Part, None, None]:
    with open_input(path) as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise InputError(f"{path} is not a people file; make one with: edgeverify people export")
        if (read := {b"1\n": _read_format_1, b"2\n": _read_format_2}.get(file.read(2))) is None:
            raise InputError(f"{path} has a newer format; upgrade edgeverify here")
        blocks = _blocks(file, path, _vault(passphrase(), file.read(_SALT_BYTES)))
        try:
            yield from map(_checked, read(blocks))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, UsageError) as error:
            raise InputError(
                f"{path} holds a faulty record ({error}); nothing was changed, so export it again"
            ) from error


def _blocks(file: BinaryIO, path: Path, vault: Vault) -> Iterator[bytes]:
    """Never ends by itself: the reader stops at the end mark."""
    for index in itertools.count():
        (length,) = _LENGTH.unpack(file.read(_LENGTH.size).ljust(_LENGTH.size, b"\0"))
        block = vault.open(file.read(min(length, MAX_BLOCK_BYTES)), str(index))
        if block is None and index == 0:
            raise InputError(f"{path} can't be opened: the passphrase is wrong, or the file is damaged; try again")
        if block is None:
            raise InputError(f"{path} is cut short or altered; nothing was changed, so copy it again")
        yield block


def _entries(blocks: Iterator[bytes]) -> Iterator[dict[str, Any]]:
    return itertools.takewhile(lambda entry: not entry.get("end"), map(json.loads, blocks))


def _read_format_2(blocks: Iterator[bytes]) -> Iterator[Part]:
    for entry in _entries(blocks):
        records, samples, size = list(map(decode, entry["records"])), [], 0
        for sample in itertools.islice(blocks, entry["samples"]):
            samples.append(sample)
            if (size := size + len(sample)) > MAX_PART_BYTES:
                raise ValueError(f"one person's samples take more than {MAX_PART_BYTES >> 20} MB")
        yield Part(next((each.name for each in records if not isinstance(each, Withdrawal)), None), records, samples)


@dataclass(frozen=True)
class _PersonOfFormat1:
    name: str
    enrolled: float
    cards_changed: float
    samples: list[str]
    cards: list[str]


def _read_format_1(blocks: Iterator[bytes]) -> Iterator[Part]:
    dates = from_json(dict[str, float], json.loads(next(blocks))["removals"])
    removals = {name_key(name): format1.removal(name, date) for name, date in dates.items()}
    for entry in _entries(blocks):
        person = from_json(_PersonOfFormat1, entry)
        samples, removal = list(map(base64.b64decode, person.samples)), removals.pop(name_key(person.name), None)
        records = format1.person_records(
            person.name,
            person.enrolled,
            map(digest, samples),
            person.cards,
            person.cards_changed,
            removal is not None,
        )
        yield Part(person.name, [*records, removal] if removal else records, samples)
    yield from (Part(removal.name, [removal]) for removal in removals.values())


def _checked(part: Part) -> Part:
    """Raises unless a store could have written it."""
    for record in part.records:
        name = None if isinstance(record, Withdrawal) else record.name
        if name is not None and clean_name(name) != name:
            raise ValueError("a name is not as a store would hold it")
        if (name and name_key(name)) != (part.name and name_key(part.name)):
            raise ValueError("the records of two people are mixed")
        if isinstance(record, Card | Withdrawal) and clean_card(record.card) != record.card:
            raise ValueError("a card is not as a store would hold it")
    _check_enrolments(Dossier(part.records), part.samples)
    return part


def _check_enrolments(dossier: Dossier, samples: Iterable[bytes]) -> None:
    present = set(map(digest, samples))
    for enrolment in of_kind(Enrolment, dossier.records):
        if len(enrolment.samples) > MAX_SAMPLES or not present.issuperset(enrolment.samples):
            raise ValueError(f"{enrolment.name} has too many samples, or lacks one")
        if not 0 <= enrolment.date < _LATEST_DATE:
            raise ValueError("a date is out of range")
    if dossier.in_use and not dossier.in_use[0].samples:
        raise ValueError(f"{dossier.in_use[0].name} has no samples")
