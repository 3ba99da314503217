"""The bundle file: a zip of a manifest and its members, each pinned by SHA-256."""

import base64
import hashlib
import io
import itertools
import json
import math
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from edgeverify.base.errors import BundleError

FORMAT = 1
MAX_BYTES = 256 << 20
MAX_MEMBERS = 32
MAX_MANIFEST_BYTES = 4 << 20
MAX_CROP_SIDE = 512
MAX_COPIES = 64
CLASSIC = Path(__file__).with_name("classic")
"""The built-in bundle, unpacked."""

MANIFEST, PEOPLE, REFERENCE = "manifest.json", "people.json", "reference.json"
_REQUIRED = {"detector.onnx", "refiner.onnx", "embed.onnx", "enrol.onnx", "score.onnx", REFERENCE}


def _hash(value: Any) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Bundle:
    manifest: dict[str, Any]
    members: dict[str, bytes]

    @classmethod
    def sealed(cls, manifest: dict[str, Any], members: dict[str, bytes]) -> "Bundle":
        """With the format and the checksums filled in."""
        body = {"format": FORMAT} | manifest | {"sha256": {name: _hash(members[name]) for name in sorted(members)}}
        body.pop("digest", None)
        return cls(body | {"digest": _hash(body)}, members)

    @property
    def name(self) -> str:
        return self.manifest["name"]

    @property
    def digest(self) -> str:
        return self.manifest["digest"]

    @property
    def template_kind(self) -> str:
        """Equal for two bundles only if one's templates mean the same under the other."""
        graphs = ["embed.onnx", "enrol.onnx", *(entry["member"] for entry in self.manifest["embedders"].values())]
        shape = [self.manifest[key] for key in ("crops", "embedders", "eye_shifts")]
        return _hash([shape, [self.manifest["sha256"][name] for name in graphs]])

    def threshold(self, rate: float) -> float:
        """The score that an impostor reaches at this rate, interpolated in the rate's logarithm."""
        table = self.manifest["thresholds"]
        if rate >= table[0][0]:
            return table[0][1]
        for (loose_rate, loose), (tight_rate, tight) in itertools.pairwise(table):
            if rate >= tight_rate * (1 - 1e-9):
                return loose + (tight - loose) * math.log(loose_rate / rate) / math.log(loose_rate / tight_rate)
        raise BundleError(f"the bundle {self.name} has no threshold for a rate of {rate:g}; ask for a higher --fmr")

    @property
    def likeness_threshold(self) -> float:
        """Below this, two enrolment samples are taken for two people."""
        return self.threshold(self.manifest["likeness_rate"])

    def description(self) -> list[tuple[str, str]]:
        """What it is, as labelled lines for a person to read."""
        manifest, expert = self.manifest, "{channel} / {space} / {measure}, weight {weight:.2f}"
        lowest = manifest["lowest_supported_rate"]
        return [
            ("bundle", f"{self.name} (format {manifest['format']}, digest {self.digest[:12]})"),
            ("size", f"{sum(map(len, self.members.values())) / 1e6:.1f} MB"),
            ("fusion", str(manifest["recipe"]["fusion"])),
            *(("expert", expert.format(**each)) for each in manifest["experts"]),
            *(("threshold", f"{self.threshold(rate):.2f} at FMR {rate:.0e}") for rate in (1e-2, 1e-3, 1e-4, 1e-5)),
            ("supported", f"all its tuning data can show FMR {lowest:.0e}; lower, or in one group, it is extrapolated"),
            ("trained on", ", ".join(entry["name"] for entry in manifest["training_sets"])),
            *(("licence", f"{part}: {licence}") for part, licence in manifest["licences"].items()),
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

    def manifest_text(self) -> str:
        return json.dumps(self.manifest, indent=1, allow_nan=False) + "\n"

    def pack(self) -> bytes:
        """Not compressed: weights hardly shrink, and every start would pay to inflate them."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in ({MANIFEST: self.manifest_text().encode()} | dict(sorted(self.members.items()))).items():
                archive.writestr(zipfile.ZipInfo(name), data)
        return buffer.getvalue()


def unpack(file: BinaryIO, source: str) -> Bundle:
    """The bundle in this file, checked only by the zip's own checksums."""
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
    return Bundle(manifest, members)


def read_bundle(path: Path) -> Bundle:
    """A bundle file, verified."""
    if not path.is_file():
        raise BundleError(f"{path} is not a file; give a bundle's path, or neural or classic")
    if path.stat().st_size > MAX_BYTES:
        raise BundleError(f"{path} is larger than {MAX_BYTES >> 20} MB, so it is no bundle; check the path")
    with path.open("rb") as file:
        return verified(unpack(file, str(path)), str(path))


def classic_bundle() -> Bundle:
    manifest = json.loads((CLASSIC / MANIFEST).read_bytes())
    members = {name: (CLASSIC / name).read_bytes() for name in manifest["sha256"]}
    return verified(Bundle(manifest, members), "the built-in bundle")


def verified(bundle: Bundle, source: str) -> Bundle:
    expected = Bundle.sealed(bundle.manifest, bundle.members).manifest
    if expected["sha256"] != bundle.manifest.get("sha256") or expected["digest"] != bundle.manifest.get("digest"):
        raise BundleError(f"{source} does not match its checksums, so it was altered; copy or export it again")
    try:
        _check_manifest(bundle.manifest, set(bundle.members))
        bundle.description()
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise BundleError(f"{source} has a faulty manifest ({error!r}); export it again") from error
    return bundle


def _check_manifest(manifest: dict[str, Any], members: set[str]) -> None:
    """Everything that the runtime relies on, apart from what running the reference shows."""
    json.dumps(manifest, allow_nan=False)
    rates, scores = zip(*manifest["thresholds"], strict=True)
    sides = [crop[side] for crop in manifest["crops"].values() for side in ("width", "height")]
    rules = {
        "format": manifest["format"] == FORMAT,
        "members": members >= _REQUIRED | {entry["member"] for entry in manifest["embedders"].values()},
        "name": isinstance(manifest["name"], str) and isinstance(manifest["research"], bool),
        "rates": min(rates) > 0 and list(rates) == sorted(set(rates), reverse=True),
        "thresholds": list(map(float, scores)) == sorted(scores),
        "crops": len(sides) <= 16 and all(isinstance(side, int) and 0 < side <= MAX_CROP_SIDE for side in sides),
        "eye_shifts": 0 < len(manifest["eye_shifts"]) <= MAX_COPIES,
        "detector_score": 0 < manifest["detector_score"] < 1,
        "likeness_rate": min(rates) <= manifest["likeness_rate"] < 1,
        "lowest_supported_rate": manifest["lowest_supported_rate"] > 0,
    }
    if broken := [name for name, holds in rules.items() if not holds]:
        raise ValueError(", ".join(broken))
