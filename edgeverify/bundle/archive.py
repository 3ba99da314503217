"""The bundle file: a zip of a manifest and its members, each pinned by SHA-256."""

import base64
import hashlib
import io
import json
import re
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from edgeverify.base.errors import BundleError
from edgeverify.base.typed import from_json
from edgeverify.bundle.manifest import FORMAT, PASSIVE, Manifest, PassiveNetwork

MAX_BYTES = 256 << 20
MAX_MEMBERS = 32
MAX_MANIFEST_BYTES = 4 << 20
SHIPPED = ("neural", "classic")
"""The fits that come with the package, by name."""
CLASSIC = Path(__file__).with_name("classic")
"""The built-in bundle, unpacked."""

MANIFEST, PEOPLE = "manifest.json", "people.json"


def _hash(value: Any) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()).hexdigest()


def _digest(entries: dict[str, Any]) -> str:
    return _hash({name: value for name, value in entries.items() if name != "digest"})


def _checksums(members: dict[str, bytes]) -> dict[str, str]:
    return {name: _hash(members[name]) for name in sorted(members)}


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    members: dict[str, bytes]

    @classmethod
    def sealed(cls, manifest: Manifest, members: dict[str, bytes]) -> "Bundle":
        """With the checksums and the digest filled in."""
        manifest = replace(manifest, sha256=_checksums(members))
        return cls(replace(manifest, digest=_digest(manifest.to_json())), members)

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def digest(self) -> str:
        return self.manifest.digest

    @property
    def template_kind(self) -> str:
        """Equal for two bundles only if one's templates mean the same under the other."""
        manifest, entries = self.manifest, self.manifest.to_json()
        graphs = ["embed.onnx", "enrol.onnx", *(embedder.member for embedder in manifest.embedders.values())]
        shape = [entries["crops"], entries["embedders"], entries["eye_shifts"]]
        return _hash([shape, [manifest.sha256[name] for name in graphs]])

    def threshold(self, rate: float) -> float:
        return self.manifest.threshold(rate)

    @property
    def likeness_threshold(self) -> float:
        """Below this, two enrolment samples are taken for two people."""
        return self.threshold(self.manifest.likeness_rate)

    def description(self) -> list[tuple[str, str]]:
        """What it is, as labelled lines for a person to read."""
        manifest, lowest, passive = self.manifest, self.manifest.lowest_supported_rate, self.manifest.passive
        return [
            ("bundle", f"{self.name} (format {manifest.format}, digest {self.digest[:12]})"),
            ("size", f"{sum(map(len, self.members.values())) / 1e6:.1f} MB"),
            ("fusion", str(manifest.recipe["fusion"])),
            *(("expert", f"{e.channel} / {e.space} / {e.measure}, weight {e.weight:.2f}") for e in manifest.experts),
            *(("threshold", f"{self.threshold(rate):.2f} at FMR {rate:.0e}") for rate in (1e-2, 1e-3, 1e-4, 1e-5)),
            ("supported", f"all its tuning data can show FMR {lowest:.0e}; lower, or in one group, it is extrapolated"),
            ("passive", f"{passive.name}, live from {passive.threshold:g}" if passive else "none"),
            ("trained on", ", ".join(entry.name for entry in manifest.training_sets)),
            *(("licence", f"{part}: {licence}") for part, licence in manifest.licences.items()),
        ]

    def people(self) -> dict[str, bytes]:
        """The templates that came with it, by name."""
        try:
            entries = json.loads(self.members.get(PEOPLE, b"{}"))
            return {name: base64.b64decode(text, validate=True) for name, text in entries.items()}
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise BundleError(f"the people in the bundle {self.name} can't be read; export it again") from error

    def with_people(self, templates: dict[str, bytes]) -> "Bundle":
        members = {name: data for name, data in self.members.items() if name != PEOPLE}
        if templates:
            members[PEOPLE] = json.dumps({name: base64.b64encode(t).decode() for name, t in templates.items()}).encode()
        return Bundle.sealed(self.manifest, members)

    def with_passive(self, passive: PassiveNetwork, network: bytes, licence: str) -> "Bundle":
        licences = self.manifest.licences | {passive.name: licence}
        return Bundle.sealed(
            replace(self.manifest, passive=passive, licences=licences), self.members | {PASSIVE: network}
        )

    def without_passive(self) -> "Bundle":
        if (passive := self.manifest.passive) is None:
            return self
        licences = {part: licence for part, licence in self.manifest.licences.items() if part != passive.name}
        members = {name: data for name, data in self.members.items() if name != PASSIVE}
        return Bundle.sealed(replace(self.manifest, passive=None, licences=licences), members)

    def manifest_text(self) -> str:
        return json.dumps(self.manifest.to_json(), indent=1, allow_nan=False) + "\n"

    def pack(self) -> bytes:
        """Not compressed: weights hardly shrink, and every start would pay to inflate them."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in ({MANIFEST: self.manifest_text().encode()} | dict(sorted(self.members.items()))).items():
                archive.writestr(zipfile.ZipInfo(name), data)
        return buffer.getvalue()


def unpack(file: BinaryIO, source: str) -> Bundle:
    """A bundle that was verified when it was installed. Only the zip's own checksums are checked again."""
    entries, members = _unzip(file, source)
    return Bundle(_manifest(entries, members, source), members)


def _unzip(file: BinaryIO, source: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest as it is written, and the other members."""
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            if len(entries) > MAX_MEMBERS or sum(entry.file_size for entry in entries) > MAX_BYTES:
                raise ValueError(f"it holds more than {MAX_MEMBERS} members or {MAX_BYTES >> 20} MB")
            members = {}
            for entry in entries:
                if entry.filename in members or not re.fullmatch(r"\w+\.(json|onnx|tflite)", entry.filename, re.ASCII):
                    raise ValueError(f"it holds a member named {entry.filename[:80]!r}")
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("it is packed by a method other than deflate")
                with archive.open(entry) as member:
                    members[entry.filename] = member.read(entry.file_size)
        if not 0 < len(members.get(MANIFEST, b"")) <= MAX_MANIFEST_BYTES:
            raise ValueError("its manifest is missing or too large")
        manifest = json.loads(members.pop(MANIFEST))
        newer = manifest["format"] > FORMAT
    except Exception as error:  # zipfile, zlib and json raise many types on damaged input.
        raise BundleError(f"{source} is not a whole bundle ({error}); copy or export it again") from error
    if newer:
        raise BundleError(f"{source} has the newer format {manifest['format']}; upgrade edgeverify here")
    return manifest, members


def read_bundle(path: Path) -> Bundle:
    """A bundle file, verified."""
    if not path.is_file():
        raise BundleError(f"{path} is not a file; give a bundle's path, or neural or classic")
    if path.stat().st_size > MAX_BYTES:
        raise BundleError(f"{path} is larger than {MAX_BYTES >> 20} MB, so it is no bundle; check the path")
    with path.open("rb") as file:
        return _verified(*_unzip(file, str(path)), str(path))


def classic_bundle() -> Bundle:
    entries = json.loads((CLASSIC / MANIFEST).read_bytes())
    members = {name: (CLASSIC / name).read_bytes() for name in entries["sha256"]}
    return _verified(entries, members, "the built-in bundle")


def _verified(entries: dict[str, Any], members: dict[str, bytes], source: str) -> Bundle:
    if entries.get("sha256") != _checksums(members) or entries.get("digest") != _digest(entries):
        raise BundleError(f"{source} does not match its checksums, so it was altered; copy or export it again")
    bundle = Bundle(_manifest(entries, members, source), members)
    bundle.description()  # It needs a threshold for each rate that can be asked for.
    return bundle


def _manifest(entries: dict[str, Any], members: dict[str, bytes], source: str) -> Manifest:
    try:
        manifest = from_json(Manifest, entries)
        manifest.check(members)
    except ValueError as error:
        raise BundleError(f"{source} has a faulty manifest ({error}); export it again") from error
    return manifest
