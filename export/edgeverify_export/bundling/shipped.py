"""The two fits that ship with the package, and sealing a fit into a bundle."""

import json
from pathlib import Path
from typing import Any

import cv2

from edgeverify.bundle.archive import CLASSIC, MANIFEST, REFERENCE, Bundle, classic_bundle, verified
from edgeverify.bundle.engine import Engine
from edgeverify.diagnostics.drawing import drawn_face
from edgeverify_export.networks.extractor import network, network_names

FOLDERS = {"neural": Path(__file__).with_name("fitted") / "neural", "classic": CLASSIC}
FITTED = ("embed.onnx", "enrol.onnx", "score.onnx", REFERENCE)


def with_reference(manifest: dict[str, Any], members: dict[str, bytes]) -> Bundle:
    """The bundle, with the outputs that a board must reproduce before it installs it."""
    picture = cv2.resize(drawn_face(), (32, 32), interpolation=cv2.INTER_AREA)
    outputs = Engine(Bundle.sealed(manifest, members)).reference_outputs(picture)
    rounded = {step: [float(f"{value:.5g}") for value in values.ravel()] for step, values in outputs.items()}
    reference = json.dumps({"picture": picture.tolist(), "outputs": rounded}, separators=(",", ":"))
    return Bundle.sealed(manifest, members | {REFERENCE: reference.encode()})


def shipped_bundle(name: str, models: Path | None) -> Bundle:
    if name == "classic":
        return classic_bundle()
    manifest = json.loads((FOLDERS[name] / MANIFEST).read_bytes())
    members = {member: (FOLDERS[name] / member).read_bytes() for member in FITTED}
    # The converted networks are not pinned, as their bytes vary with the converter's libraries. The reference is.
    members |= {member: network(member, manifest["recipe"]["detector"], models) for member in network_names(manifest)}
    return verified(Bundle.sealed(manifest, members), f"the shipped {name} fit")


def ship(bundle: Bundle) -> Path:
    """Make this fit the package's own, without anyone's templates or the publisher's networks."""
    folder, bundle = FOLDERS[bundle.name], bundle.with_people({})
    folder.mkdir(parents=True, exist_ok=True)
    for member in FITTED:
        (folder / member).write_bytes(bundle.members[member])
    (folder / MANIFEST).write_text(bundle.manifest_text())
    return folder
