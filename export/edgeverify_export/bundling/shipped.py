"""The two fits that ship with the package."""

import json
from pathlib import Path

from edgeverify.base.typed import from_json
from edgeverify.bundle.archive import CLASSIC, MANIFEST, Bundle, classic_bundle
from edgeverify.bundle.manifest import REFERENCE, Manifest
from edgeverify_export.networks.extractor import network, network_names
from edgeverify_export.networks.minifasnet import with_minifasnet

FOLDERS = {"neural": Path(__file__).with_name("fitted") / "neural", "classic": CLASSIC}
FITTED = ("embed.onnx", "enrol.onnx", "score.onnx", REFERENCE)


def shipped_bundle(name: str, models: Path | None) -> Bundle:
    if name == "classic":
        return classic_bundle()
    manifest = from_json(Manifest, json.loads((FOLDERS[name] / MANIFEST).read_bytes()))
    members = {member: (FOLDERS[name] / member).read_bytes() for member in FITTED}
    # The converted networks are not pinned, as their bytes vary with the converter's libraries. The reference is.
    members |= {member: network(member, manifest.recipe["detector"], models) for member in network_names(manifest)}
    return with_minifasnet(Bundle.sealed(manifest, members), models)


def ship(bundle: Bundle) -> Path:
    """Make this fit the package's own, without anyone's templates or the publisher's networks."""
    folder, bundle = FOLDERS[bundle.name], bundle.with_people({}).without_passive()
    folder.mkdir(parents=True, exist_ok=True)
    for member in FITTED:
        (folder / member).write_bytes(bundle.members[member])
    (folder / MANIFEST).write_text(bundle.manifest_text())
    return folder
