"""Reading the log."""

import math
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Annotated

from typer import Option

from edgeverify.base.decision import STAGES, Decision
from edgeverify.base.errors import UsageError
from edgeverify.base.names import name_key, without_secrets
from edgeverify.cli import options
from edgeverify.cli.output import counted, note, say, say_json, say_table
from edgeverify.store.log import AttemptEntry, ChangeEntry, Entry, Kind, read, to_json

_USUAL_ROWS = 20


def _moment(text: str, *, end: bool = False) -> datetime:
    """Local time, unless it says otherwise. As an end, a bare date means all of that day."""
    try:
        if len(text) > 10:
            return datetime.fromisoformat(text).astimezone()
        return (datetime.combine(date.fromisoformat(text), datetime.min.time()) + timedelta(days=end)).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a date; write it as 2027-03-31 or 2027-03-31T18:00") from None


def log(
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Only entries under this name.")] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="Only from this date or time on.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Only up to this date or time.")] = None,
    kind: Annotated[
        list[Kind] | None,
        Option("--kind", metavar="KIND", help="Only an opening, refusal, check, fault or change; can be repeated."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="With --json: faults and changes as well as attempts.")] = False,
    last: Annotated[
        int | None, Option(metavar="N", min=1, help="How many to show: 20, or all with --since or --json.")
    ] = None,
    as_json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Show openings, refusals, checks, faults and changes to people, and how long attempts take.

    \b
    edgeverify log
    edgeverify log --kind opening --since 2027-03-01
    edgeverify log --name noor --json --all
    """
    start, stop = since and _moment(since), until and _moment(until, end=True)
    folder, only_attempts = options.settings_from(home).home, as_json and not (everything or kind)
    entries = [
        (when, entry)
        for when, entry in read(folder)
        if (name is None or name_key(entry.name or "") == name_key(name))
        and (not start or when >= start)
        and (not stop or when < stop)
        and (not kind or entry.kind in kind)
        and (not only_attempts or isinstance(entry, AttemptEntry))
    ]
    entries.sort(key=lambda dated: dated[0])
    shown = entries[-(last or (len(entries) if as_json or since else _USUAL_ROWS)) :]
    if as_json:
        for when, entry in shown:
            say_json(to_json(when, entry, "milliseconds"))
    elif entries:
        header = ["time", "kind", "outcome", "name", "score", "threshold", "liveness", "ms", "details"]
        say_table([header, *([f"{when:%Y-%m-%d %H:%M:%S}", *_cells(entry)] for when, entry in shown)], right=(4, 5, 7))
        _say_times([entry.decision for _, entry in entries if isinstance(entry, AttemptEntry)])
    else:
        note(f"no such entries are logged in {folder}")
    if len(shown) < len(entries):
        note(f"these are the last {len(shown):,} of {len(entries):,} entries; --last or --since shows more")


def _cells(entry: Entry) -> list[str]:
    if isinstance(entry, AttemptEntry):
        decision = entry.decision
        numbers = ["" if value is None else f"{value:.2f}" for value in (decision.score, decision.threshold)]
        details = filter(None, (entry.trigger, None if decision.accepted else without_secrets(decision.reason)))
        total = f"{decision.latency_ms['total']:.0f}"
        return [entry.kind, decision.outcome, entry.name or "", *numbers, decision.liveness, total, ": ".join(details)]
    if isinstance(entry, ChangeEntry):
        text = f"{entry.change} ({entry.by})"
    else:
        text = f"{entry.part}: {entry.reason or 'recovered'}"
    return [entry.kind, "", entry.name or "", "", "", "", "", text]


def _say_times(decisions: Sequence[Decision]) -> None:
    if scored := [decision.latency_ms for decision in decisions if decision.score is not None]:
        times = [sorted(latency[stage] for latency in scored) for stage in STAGES]
        rows = [[f"ms, {counted(len(scored), 'scored attempt')}", *STAGES]]
        for label, share in (("median", 0.5), ("95th percentile", 0.95)):
            rows.append([label, *(f"{stage[math.ceil(share * len(stage)) - 1]:.1f}" for stage in times)])
        say()
        say_table(rows, right=range(1, 6))
