"""Encryption of what a store holds, with a key in a file of its own."""

import hashlib
import os
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from edgeverify.base.disk import write_atomically
from edgeverify.base.errors import StoreError

_KEY_BYTES, _NONCE_BYTES = 32, 12


class Vault:
    """ChaCha20-Poly1305, which is fast on a Pi without AES instructions. The context ties a value to its place."""

    def __init__(self, key: bytes) -> None:
        self._key, self._cipher = key, ChaCha20Poly1305(key)

    @classmethod
    def from_file(cls, path: Path, *, create: bool = False) -> "Vault":
        try:
            if create and not path.exists():
                write_atomically(path, os.urandom(_KEY_BYTES))
            with path.open("rb") as file:
                key = file.read(_KEY_BYTES + 1)
        except OSError as error:
            raise StoreError(f"the key {path} can't be used: {error.strerror}; put it back, or set key_file") from error
        if len(key) != _KEY_BYTES:
            raise StoreError(f"the key {path} is damaged; restore it from a backup")
        return cls(key)

    @classmethod
    def checked(cls, path: Path, check: bytes) -> "Vault":
        """The key of a store, which keeps `check`, sealed, to know it by."""
        if not (vault := cls.from_file(path)).fits(check):
            raise StoreError(f"the key {path} is not this store's; put the right one back, or set key_file")
        return vault

    def new_check(self) -> bytes:
        return self.seal(b"", "key")

    def fits(self, check: bytes) -> bool:
        return self.open(check, "key") is not None

    def seal(self, data: bytes, context: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, context.encode())

    def open(self, sealed: bytes, context: str) -> bytes | None:
        """None if it was altered, or sealed under another key or context."""
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], context.encode())
        except (InvalidTag, ValueError, TypeError):
            return None

    def tag(self, text: str) -> bytes:
        """For looking a secret up without storing it in the clear."""
        return hashlib.blake2b(text.encode(), key=self._key, person=b"tag", digest_size=16).digest()
