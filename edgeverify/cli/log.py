"""Reading the log."""

import math
from datetime import date, datetime, timedelta
from typing import Annotated

from typer import Option

from edgeverify.base.decision import STAGES
from edgeverify.base.errors import UsageError
from edgeverify.base.names import name_key
from edgeverify.cli import options
from edgeverify.cli.output import counted, note, say, say_json, say_table


def _moment(text: str, *, end: bool = False) -> datetime:
    """Local time, unless it says otherwise. As an end, a bare date means all of that day."""
    try:
        if len(text) > 10:
            return datetime.fromisoformat(text).astimezone()
        return (datetime.combine(date.fromisoformat(text), datetime.min.time()) + timedelta(days=end)).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a date; write it as 2027-03-31 or 2027-03-31T18:00") from None


def log(
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Only attempts under this name.")] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="Only from this date or time on.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Only up to this date or time.")] = None,
    last: Annotated[int | None, Option(metavar="N", min=1, help="How many to show: 20, or all with --json.")] = None,
    as_json: options.Json = False,
    home: options.Home = None,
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
