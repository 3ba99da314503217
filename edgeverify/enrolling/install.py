"""Installing a bundle: verified, with every template rebuilt, all or nothing."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgeverify.base.errors import BundleError, UsageError
from edgeverify.base.extras import needs_extra
from edgeverify.base.names import clean_name, name_key
from edgeverify.bundle.archive import Bundle, classic_bundle, read_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.enrolling.templates import template_of
from edgeverify.store.lockouts import Lockouts
from edgeverify.store.people import Store

logger = logging.getLogger(__name__)


@dataclass
class Installation:
    """Whom it touched, by name."""

    rebuilt: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    renewed: list[str] = field(default_factory=list)
    """Had only a template, which the new bundle can't use, and took the one that it brings."""
    kept: list[str] = field(default_factory=list)
    """In the bundle, but already enrolled here."""
    removed_earlier: list[str] = field(default_factory=list)


def find_bundle(which: str, models: Path | None) -> Bundle:
    """`classic`, `neural`, or the bundle at a path."""
    if which == "classic":
        return classic_bundle()
    if which != "neural":
        return read_bundle(Path(which))
    with needs_extra("building the neural bundle", "export"):
        from edgeverify_export.bundling.shipped import shipped_bundle

        return shipped_bundle("neural", models)


def first_bundle(models: Path | None) -> Bundle:
    try:
        return find_bundle("neural", models)
    except BundleError as error:
        logger.warning(
            "using the built-in classic bundle, because neural can't be built: %s. It holds the same false match rate, "
            "but refuses the right person several times as often, most of all in poor light. To upgrade, keeping "
            "everyone enrolled, run `edgeverify bundle install neural` here; or `edgeverify export -o neural.evb` on "
            "a workstation and `edgeverify bundle install neural.evb` here",
            error,
        )
        return classic_bundle()


def install(store: Store, bundle: Bundle, threads: int = 1, *, restore: bool = False) -> Installation:
    if bundle.manifest.research:
        raise BundleError(
            f"the bundle {bundle.name} is for research and holds no false match rate; it runs only in evaluate"
        )
    engine = Engine(bundle, threads)
    arriving = _people_in(bundle, engine.self_test())
    done = Installation()
    with store.database.transaction():
        Lockouts(store.home).prepare()
        outdated = store.template_kind() != bundle.template_kind
        people = store.people() if outdated else []
        held = [each for each in store.people(held=True) if each.samples] if outdated else []
        if stranded := [each.name for each in people if not each.samples and name_key(each.name) not in arriving]:
            raise BundleError(
                f"{', '.join(stranded)} came as templates only, which {bundle.name} can't use; nothing was changed, so "
                "enrol them here with --replace, export them with --people, or remove them"
            )
        store.set_bundle(bundle.with_people({}))
        store.database.note(None, f"bundle {bundle.name} {bundle.digest[:12]} installed")
        for person in people + held:
            if person.samples:
                store.set_template(person.name, template_of(engine, store.samples(person.name)))
                done.rebuilt.append(person.name)
            else:
                store.set_template(person.name, arriving.pop(name_key(person.name))[1])
                done.renewed.append(person.name)
        for name, template in arriving.values():
            if store.find(name):
                done.kept.append(name)
            elif store.removed(name) and not restore:
                done.removed_earlier.append(name)
            else:
                store.enrol(name, template, [])
                done.added.append(name)
    return done


def _people_in(bundle: Bundle, length: int) -> dict[str, tuple[str, bytes]]:
    people = {}
    for name, template in bundle.people().items():
        try:
            if len(template) != 4 * length or not np.isfinite(np.frombuffer(template, "<f4")).all():
                raise UsageError(f"the template of {name} is faulty; export it again")
            people[name_key(name)] = clean_name(name), template
        except UsageError as error:
            raise BundleError(f"in the bundle {bundle.name}, {error}") from error
    return people
