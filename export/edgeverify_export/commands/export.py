"""Writing a bundle: a shipped or a new fit, with a site's thresholds and its people if asked."""

import logging
from collections.abc import Sequence
from pathlib import Path

from edgeverify.base.disk import write_atomically
from edgeverify.base.errors import InputError, NoFaceError, UsageError
from edgeverify.base.names import clean_name
from edgeverify.bundle.archive import SHIPPED, Bundle
from edgeverify.bundle.engine import Engine
from edgeverify.enrolling.roster import pictures_by_person
from edgeverify.enrolling.sampling import candidates_from_pictures
from edgeverify.enrolling.templates import as_bytes, prepare
from edgeverify_export.bundling.shipped import shipped_bundle
from edgeverify_export.model.recipe import read_recipe

logger = logging.getLogger("edgeverify.export")


def export_bundle(
    output: Path, recipe: str, train: Sequence[Path], calibrate: Path | None, people: Path | None, models: Path | None
) -> Bundle:
    _require_free(output)
    pictures = pictures_by_person(people) if people else {}
    if train or recipe not in SHIPPED:
        wanted = read_recipe(recipe)
        if not train:
            raise UsageError(f"the recipe {recipe} has no shipped fit; give data to fit it on with --train")
        # scikit-learn takes a second to load.
        from edgeverify_export.bundling.assemble import bundle_of
        from edgeverify_export.fitting.fit import fit_recipe

        bundle = bundle_of(fit_recipe(wanted, train, models), models)
    else:
        bundle = shipped_bundle(recipe, models)
    if calibrate:
        from edgeverify_export.fitting.recalibrate import calibrated_for_site

        bundle = calibrated_for_site(bundle, calibrate)
    engine = Engine(bundle)
    engine.self_test()
    bundle = bundle.with_people({clean_name(name): _template(engine, name, paths) for name, paths in pictures.items()})
    write_atomically(output, bundle.pack())
    return bundle


def _require_free(output: Path) -> None:
    """Before minutes of fitting. An earlier bundle may be replaced, and nothing else."""
    if not output.parent.is_dir():
        raise InputError(f"the folder {output.parent} does not exist; make it first")
    if output.exists() and not (output.is_file() and (output.suffix == ".evb" or not output.stat().st_size)):
        raise InputError(f"{output} exists and is not a bundle; choose a name that ends in .evb")


def _template(engine: Engine, name: str, paths: list[Path]) -> bytes:
    try:
        prepared = prepare(engine, name, candidates_from_pictures(engine, paths))
    except (InputError, NoFaceError) as error:
        raise type(error)(f"{name} can't be enrolled, so no bundle was written: {error}") from error
    for warning in prepared.warnings:
        logger.warning("%s", warning)
    return as_bytes(engine.enrol(prepared.features, prepared.quality))
