"""Sealing a fit into a bundle."""

import json
from dataclasses import replace
from pathlib import Path

import cv2

from edgeverify.bundle.archive import Bundle
from edgeverify.bundle.engine import Engine
from edgeverify.bundle.manifest import REFERENCE, FittedExpert, Manifest
from edgeverify.diagnostics.drawing import drawn_face
from edgeverify_export.fitting.fit import Fit
from edgeverify_export.graphs.measures import DIRECTIONAL
from edgeverify_export.model.matcher import Matcher
from edgeverify_export.networks.extractor import build_extractor
from edgeverify_export.networks.minifasnet import with_minifasnet


def bundle_of(fit: Fit, models: Path | None) -> Bundle:
    recipe, matcher = fit.recipe, fit.matcher
    channels = {channel for expert in matcher.scorers for channel in expert.channels}
    extractor = build_extractor(channels, recipe.detector, recipe.perturb, models)
    manifest = replace(
        extractor.manifest,
        name=recipe.name,
        research=recipe.research,
        recipe=recipe.to_json(),
        experts=_experts(matcher),
        training_sets=fit.training_sets,
        **vars(fit.calibration),
    )
    bundle = _with_reference(manifest, extractor.members | matcher.graphs())
    return with_minifasnet(bundle, models) if recipe.passive else bundle


def _experts(matcher: Matcher) -> list[FittedExpert]:
    return [
        FittedExpert(
            **vars(expert),
            sigma=scorer.sigma if expert.measure in DIRECTIONAL else None,
            weight=float(matcher.fusion.weights[index]),
            low=float(matcher.fusion.low[index]),
            high=float(matcher.fusion.high[index]),
        )
        for index, (expert, scorer) in enumerate(matcher.scorers.items())
    ]


def _with_reference(manifest: Manifest, members: dict[str, bytes]) -> Bundle:
    """The bundle, with the outputs that a board must reproduce before it installs it."""
    picture = cv2.resize(drawn_face(), (32, 32), interpolation=cv2.INTER_AREA)
    outputs = Engine(Bundle.sealed(manifest, members)).reference_outputs(picture)
    rounded = {step: [float(f"{value:.5g}") for value in values.ravel()] for step, values in outputs.items()}
    reference = json.dumps({"picture": picture.tolist(), "outputs": rounded}, separators=(",", ":"))
    return Bundle.sealed(manifest, members | {REFERENCE: reference.encode()})
