"""Looking at and changing what the store holds."""

import math
from datetime import date, datetime, timedelta

from click import IntRange, argument, command, option

from edgeverify.base.decision import STAGES
from edgeverify.base.errors import StoreError, UsageError
from edgeverify.base.names import name_key
from edgeverify.cli import options
from edgeverify.cli.output import counted, note, say, say_json, say_names, say_table


@command("list")
@options.as_json
@options.home
def list_people(as_json: bool, home: str | None) -> None:
    """List who is enrolled.

    \b
    edgeverify list --json
    """
    with options.store_from(home) as store:
        people = store.people()
        if people:
            store.check_key()
    dates = [datetime.fromtimestamp(each.enrolled).astimezone() if each.enrolled else None for each in people]
    if as_json:
        for person, when in zip(people, dates, strict=True):
            enrolled = when and when.isoformat(timespec="seconds")
            say_json({"name": person.name, "samples": person.samples, "cards": person.cards, "enrolled": enrolled})
    elif people:
        rows = [
            [person.name, str(person.samples), str(person.cards), f"{when:%Y-%m-%d}" if when else "by a bundle"]
            for person, when in zip(people, dates, strict=True)
        ]
        say_table([["name", "samples", "cards", "enrolled"], *rows], right=(1, 2))
    else:
        note(f"nobody is enrolled in {store.home}; run: edgeverify enroll")


@command
@argument("name")
@options.home
def remove(name: str, home: str | None) -> None:
    """Remove a person, with their samples, template and cards.

    \b
    edgeverify remove noor
    """
    with options.store_from(home) as store:
        say(f"removed {store.remove(options.person_name(name)).name} from {store.home}")


@command
@options.name
@options.home
def unlock(name: str | None, home: str | None) -> None:
    """End the lock-out of the door, and of a name or of everyone.

    \b
    edgeverify unlock noor
    """
    from edgeverify.store.lockouts import DOOR, WALK_UP, Lockouts, counter_of

    with options.store_from(home) as store:
        lockouts = Lockouts(store.home)
        name = None if name is None else store.require(options.person_name(name)).name
        if store.database.exists():
            lockouts.require_writable()
            lockouts.clear([DOOR, WALK_UP, counter_of(name)]) if name else lockouts.clear_all()
        say(f"unlocked {name or 'everyone'} and the door in {store.home}")


def _moment(text: str, *, end: bool = False) -> datetime:
    """Local time, unless it says otherwise. As an end, a bare date means all of that day."""
    try:
        if len(text) > 10:
            return datetime.fromisoformat(text).astimezone()
        return (datetime.combine(date.fromisoformat(text), datetime.min.time()) + timedelta(days=end)).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a date; write it as 2027-03-31 or 2027-03-31T18:00") from None


@command
@option("--name", metavar="NAME", help="Only attempts under this name.")
@option("--since", metavar="DATE", help="Only from this date or time on.")
@option("--until", metavar="DATE", help="Only up to this date or time.")
@option("--last", metavar="N", type=IntRange(1), help="How many to show: 20, or all with --json.")
@options.as_json
@options.home
def log(
    name: str | None, since: str | None, until: str | None, last: int | None, as_json: bool, home: str | None
) -> None:
    """Show recent attempts, and the median and 95th percentile of each stage's time.

    \b
    edgeverify log
    edgeverify log --name noor --since 2027-03-01 --json
    """
    from edgeverify.store.log import attempts

    start, stop = since and _moment(since), until and _moment(until, end=True)
    folder = options.settings_from(home).home
    entries = [
        (when, decision)
        for when, decision in attempts(folder)
        if (name is None or name_key(decision.name or "") == name_key(name))
        and (not start or when >= start)
        and (not stop or when < stop)
    ]
    if as_json:
        for when, decision in entries[-(last or len(entries)) :]:
            say_json({"time": when.isoformat(timespec="milliseconds")} | decision.to_json())
        return
    if not entries:
        note(f"no such attempts are logged in {folder}")
        return
    rows = [["time", "outcome", "name", "score", "threshold", "liveness", "ms", "reason"]]
    for when, each in entries[-(last or 20) :]:
        numbers = ["" if value is None else f"{value:.2f}" for value in (each.score, each.threshold)]
        total, reason = f"{each.latency_ms['total']:.0f}", "" if each.accepted else each.reason
        rows.append(
            [f"{when:%Y-%m-%d %H:%M:%S}", each.outcome, each.name or "", *numbers, each.liveness, total, reason]
        )
    say_table(rows, right=(3, 4, 6))
    if scored := [decision.latency_ms for _, decision in entries if decision.score is not None]:
        times = [sorted(latency[stage] for latency in scored) for stage in STAGES]
        rows = [[f"ms, {counted(len(scored), 'scored attempt')}", *STAGES]]
        for label, share in (("median", 0.5), ("95th percentile", 0.95)):
            rows.append([label, *(f"{stage[math.ceil(share * len(stage)) - 1]:.1f}" for stage in times)])
        say()
        say_table(rows, right=range(1, 6))


@command("install")
@argument("which", metavar="FILE|neural|classic")
@option("--restore", is_flag=True, help="Also add its people who were removed here earlier.")
@options.models
@options.home
def install_bundle(which: str, restore: bool, models: str | None, home: str | None) -> None:
    """Verify a bundle, install it, and rebuild everyone's template for it.

    \b
    edgeverify bundle install neural
    edgeverify bundle install door.evb
    """
    from edgeverify.enrolling.install import find_bundle, install
    from edgeverify.store.people import Store

    settings = options.settings_from(home, models=models)
    bundle = find_bundle(which, settings.models)
    with Store(settings.home, settings.key_file) as store:
        done = install(store, bundle, settings.threads, restore=restore)
    say(f"installed {bundle.name} in {settings.home}; rebuilt {counted(len(done.rebuilt), 'template')}")
    say_names("added", done.added)
    say_names("took the bundle's new template for", done.renewed)
    say_names("kept as already enrolled", done.kept)
    say_names("left out, removed earlier (--restore brings them back)", done.removed_earlier)


@command("show")
@options.as_json
@options.home
def show_bundle(as_json: bool, home: str | None) -> None:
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
