"""Installing and describing the bundle."""

from typing import Annotated

from typer import Argument, Option

from edgeverify.base.errors import StoreError
from edgeverify.cli import options
from edgeverify.cli.output import counted, say, say_json, say_names, say_table


def install_bundle(
    which: Annotated[str, Argument(metavar="FILE|neural|classic", help="A bundle file, or a shipped fit.")],
    restore: Annotated[bool, Option("--restore", help="Also add its people who were removed here earlier.")] = False,
    models: options.Models = None,
    home: options.Home = None,
) -> None:
    """Verify a bundle, install it, and rebuild everyone's template for it.

    \b
    edgeverify bundle install neural
    edgeverify bundle install door.evb
    """
    from edgeverify.bundle.archive import SHIPPED
    from edgeverify.enrolling.install import find_bundle, install
    from edgeverify.store.people import Store

    # A file is read before root is given up, as it may be root's alone. It is only run afterwards.
    given = None if which in SHIPPED else find_bundle(which, None)
    settings = options.settings_from(home, models=models)
    bundle = given or find_bundle(which, settings.models)
    with Store(settings.home, settings.key_file) as store:
        done = install(store, bundle, settings.threads, restore=restore)
    say(f"installed {bundle.name} in {settings.home}; rebuilt {counted(len(done.rebuilt), 'template')}")
    say_names("added", done.added)
    say_names("took the bundle's new template for", done.renewed)
    say_names("kept as already enrolled", done.kept)
    say_names("left out, removed earlier (--restore brings them back)", done.removed_earlier)


def show_bundle(as_json: options.Json = False, home: options.Home = None) -> None:
    """Describe the installed bundle.

    \b
    edgeverify bundle show --json
    """
    with options.store_from(home) as store:
        if (bundle := store.bundle()) is None:
            raise StoreError(f"{store.home} has no bundle yet; run: edgeverify bundle install neural (or classic)")
    if as_json:
        say_json(bundle.manifest.to_json())
    else:
        say_table([*bundle.description(), ("store", str(store.home))])
