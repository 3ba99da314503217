"""What the benchmarks share: their arguments, their tables, a scratch store and the peer's model files."""

import argparse
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import onnx

from edgeverify.base.disk import cache_folder
from edgeverify.bundle.archive import Bundle
from edgeverify.enrolling.install import install
from edgeverify.enrolling.roster import Row, read_dataset
from edgeverify.verifier import Verifier
from edgeverify_export.data.people import by_person
from edgeverify_export.networks import hub
from edgeverify_export.networks.sface import plain_weights


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("faces", type=Path, help="the folder of the face sets and their manifests")
    arguments.add_argument("--models", type=Path, help="a folder with the publishers' models, instead of their hubs")
    return arguments


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


def people_of(faces: Path, name: str, split: str) -> dict[str, list[Row]]:
    rows = [row for row in read_dataset(faces / f"{name}.csv") if row.get("split") == split]
    return {person: photos for (_, person), photos in by_person(rows).items()}


@contextmanager
def scratch_store(bundle: Bundle, **settings: object) -> Iterator[Verifier]:
    with tempfile.TemporaryDirectory() as folder, Verifier(Path(folder, "store"), **settings) as verifier:
        install(verifier.store, bundle)
        yield verifier


def peer_models(models: Path | None) -> tuple[str, str]:
    """YuNet, and SFace with float weights, which is how OpenCV runs it."""
    folder = cache_folder() / "peer"
    if not (folder / "sface.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "yunet.onnx").write_bytes(hub.fetch(hub.YUNET, models))
        model = onnx.load_from_string(hub.fetch(hub.SFACE, models))
        graph, weights = model.graph, plain_weights(model.graph)
        layers = [node for node in graph.node if node.output[0] not in weights]
        used = [
            onnx.numpy_helper.from_array(weights[name], name) for n in layers for name in n.input if name in weights
        ]
        graph.CopyFrom(onnx.helper.make_graph(layers, graph.name, graph.input[:1], graph.output, used))
        onnx.save(model, folder / "sface.onnx")
    return str(folder / "yunet.onnx"), str(folder / "sface.onnx")
