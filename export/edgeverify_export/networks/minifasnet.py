"""MiniFASNet's two networks, averaged, behind the interface of a passive network."""

import logging
from pathlib import Path

import numpy as np

from edgeverify.base.errors import BundleError
from edgeverify.bundle.archive import Bundle
from edgeverify.bundle.manifest import PassiveNetwork
from edgeverify.face.surroundings import VIEW_SIDE
from edgeverify_export.graphs.tensor import Graph, join
from edgeverify_export.networks import hub, ncnn

MINIFASNET = PassiveNetwork(
    name="MiniFASNet",
    views={"near": 2.7, "wide": 4.0},
    threshold=0.5,
    reference=[-4.8385, 2.0518, 2.7857, -3.3127, 3.739, -0.4277],
)
"""Its reference is what ncnn gives."""
_LIVE = 1
"""Of the three classes."""

logger = logging.getLogger("edgeverify.export")


def convert_minifasnet(models: Path | None) -> bytes:
    """`near` and `wide`, each (n, 80, 80, 3), give `live` (n) and `logits` (n, 6)."""
    graph, logits = Graph(), []
    for view, files in zip(MINIFASNET.views, hub.MINIFASNET, strict=True):
        layers, weights = (hub.fetch(file, models) for file in files)
        image = graph.input(view, (None, VIEW_SIDE, VIEW_SIDE, 3), np.uint8)
        logits.append(ncnn.logits(layers, weights, image.transpose(0, 3, 1, 2).float()))
    near, wide = (each.op("Softmax").take(_LIVE) for each in logits)
    return graph.model(live=(near + wide) / 2, logits=join(logits))


def with_minifasnet(bundle: Bundle, models: Path | None) -> Bundle:
    """If its files can't be had, the bundle as it is, with a warning: it still verifies faces and sees a turn."""
    try:
        network = convert_minifasnet(models)
    except BundleError as error:
        logger.warning("%s gets no MiniFASNet, which refuses replayed videos: %s", bundle.name, error)
        return bundle
    return bundle.with_passive(MINIFASNET, network, f"{hub.MINIFASNET[0][0].licence}; training data undisclosed")
