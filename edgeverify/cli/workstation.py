"""The commands that need the `export` extra."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from edgeverify.base.errors import InputError
from edgeverify.base.extras import needs_extra
from edgeverify.base.names import first_few
from edgeverify.cli import options
from edgeverify.cli.output import counted, note, say, say_json, say_names, say_table

Data = Annotated[Path, options.path_argument("DATA", "A folder of one folder per person, or a CSV manifest.")]
Train = Annotated[list[Path] | None, options.path_option(metavar="DATA", help="Data to fit on; can be repeated.")]
Narrowing = Annotated[list[str] | None, Option(metavar="NAME", help="Only this one; can be repeated.")]


def export(
    output: Annotated[Path, options.path_option("--output", "-o", help="The bundle to write.")],
    recipe: Annotated[str, Option(metavar="NAME|FILE", help="neural, classic or a TOML file.")] = "neural",
    train: Train = None,
    calibrate: Annotated[
        Path | None, options.path_option(metavar="DATA", help="Move only the thresholds, for this site.")
    ] = None,
    people: Annotated[
        Path | None, options.path_option(metavar="DATA", help="Include these people's templates.")
    ] = None,
    models: options.Models = None,
    home: options.Home = None,
) -> None:
    """Write a bundle for a board: a shipped fit, or a recipe fitted on your data.

    \b
    edgeverify export -o neural.evb
    edgeverify export -o door.evb --people members/ --calibrate site/
    edgeverify export -o mine.evb --recipe best.toml --train faces.csv
    """
    with needs_extra("export", "export"):
        from edgeverify_export.commands.export import export_bundle

    settings = options.settings_without_store(home, models=models)
    bundle = export_bundle(output, recipe, train or (), calibrate, people, settings.models)
    say(f"wrote {output}: {bundle.name}, {output.stat().st_size / 1e6:.1f} MB")
    say_names("with the templates of", list(bundle.people()))
    if bundle.manifest.research:
        note("warning: this bundle is for research: evaluate runs it, and bundle install refuses it")
    else:
        say(f"threshold {bundle.threshold(1e-4):.2f} at FMR 1e-4")
        say(f"on the board, run: edgeverify bundle install {shlex.quote(output.name)}")


def evaluate(
    data: Data,
    bundle: Annotated[
        str | None, Option(metavar="FILE", help="Or neural or classic; by default the installed one.")
    ] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="Only the manifest's rows of this split.")] = None,
    enroll: Annotated[
        int | None, Option(metavar="N", min=1, help="Pictures to enrol; otherwise the first session, or 3.")
    ] = None,
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Also give the rates for each value of it.")] = None,
    report: Annotated[
        Path | None, options.path_option(metavar="DIR", help="Write index.html, with histograms and DET.")
    ] = None,
    fmr: options.Fmr = None,
    as_json: options.Json = False,
    models: options.Models = None,
    home: options.Home = None,
) -> None:
    """Measure a bundle on your people and your camera. The store is not changed.

    \b
    edgeverify evaluate site/
    edgeverify evaluate site.csv --by light --report report/
    """
    with needs_extra("evaluate", "export"):
        from edgeverify_export.data.division import usual_division
        from edgeverify_export.data.people import read_photos
        from edgeverify_export.measuring import evaluate as evaluation
        from edgeverify_export.reports.pages import claim_folder, write_evaluation
    from edgeverify.enrolling.install import find_bundle, first_bundle
    from edgeverify.store.people import Store

    settings = (options.settings_without_store if bundle else options.settings_from)(home, fmr=fmr, models=models)
    rows = read_photos(data, split)
    columns = [evaluation.find_column(rows, name) for name in by or ()]
    if report:
        claim_folder(report)
    with Store(settings.home, settings.key_file) as store:
        chosen = find_bundle(bundle, settings.models) if bundle else store.bundle() or first_bundle(settings.models)
    result = evaluation.run_trials(chosen, usual_division(rows, enroll))
    summary = evaluation.summarise(result, settings.fmr, columns)
    if as_json:
        say_json(summary)
    else:
        _print_evaluation(summary, data)
    if report:
        note(f"report: {write_evaluation(report, result, summary)}")


def _print_evaluation(summary: dict[str, Any], data: Path) -> None:
    from edgeverify_export.reports.pages import rate_text, support_text

    def short(path: str) -> str:
        return path.removeprefix(f"{data if data.is_dir() else data.parent}/")

    for person, paths in summary["enrolled"].items():
        say(f"enrolled {person}: {', '.join(map(short, paths))}")
    say_names("not enrolled (no usable face, or the faces of several people)", summary["not_enrolled"])
    say()
    point = "its research threshold" if summary["research"] else f"the threshold for FMR {summary['target_fmr']:g}"
    people, probes = counted(summary["people"], "person", "people"), counted(summary["probes"], "probe")
    say(f"{summary['bundle']} at {point}: {people}, {probes}")
    parts = {"all": summary} | {
        f"{c} {value}": rates for c, values in summary["by"].items() for value, rates in values.items()
    }
    rows = [[label, rate_text(rates["fmr"]), rate_text(rates["fnmr"])] for label, rates in parts.items()]
    say_table([["", "false matches, FMR (95% interval)", "false non-matches, FNMR (95% interval)"], *rows])
    say()
    if summary["eer"] is not None:
        say(f"equal error rate: {summary['eer']:.2%}")
    missed = summary["no_face"]
    examples = f" ({first_few([short(path) for path in missed], 3)})" if missed else ""
    say(f"no usable face, counted as rejections: {len(missed)}{examples}")
    say(support_text(summary))
    if summary["closest_impostors"]:
        say()
        rows = [
            [f"{e['score']:.2f}", e["person"], e["claimed"], short(e["path"])] for e in summary["closest_impostors"]
        ]
        say_table(
            [["score", "closest impostor", "taken for", f"(threshold {summary['threshold']:.2f})"], *rows], right=[0]
        )


def study(
    data: Data,
    report: Annotated[Path, options.path_option(metavar="DIR", help="For index.html, results.csv and best.toml.")],
    train: Train = None,
    protocol: Narrowing = None,
    channel: Narrowing = None,
    space: Narrowing = None,
    measure: Narrowing = None,
    fusion: Narrowing = None,
    models: options.Models = None,
    home: options.Home = None,
) -> None:
    """Run the papers' experiments: every measure, fusion rule and pixel channel.

    \b
    edgeverify study people/ --report report/
    edgeverify study banca.csv --train xm2vts.csv --report report/ --protocol Mc --space lda
    """
    with needs_extra("study", "export"):
        from edgeverify_export.study.grid import Grid
        from edgeverify_export.study.run import run_study

    grid = Grid.narrowed(protocol or (), channel or (), space or (), measure or (), fusion or ())
    result = run_study(data, train or (), report, grid, options.settings_without_store(home, models=models).models)
    for line in result.notes:
        note(line)
    if not result.rows:
        raise InputError(f"{data} supports none of the protocols asked for; see the reasons above")
    say(f"wrote {counted(len(result.rows), 'result')} to {report / 'index.html'} and {report / 'results.csv'}")
    if result.command:
        say(f"best for a door: {result.best}")
        say(f"export it with: {result.command}")
