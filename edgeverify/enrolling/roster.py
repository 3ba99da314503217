"""Labelled pictures: a folder of one folder per person, or a CSV manifest."""

import csv
import difflib
import io
import itertools
import math
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from edgeverify.base.errors import InputError, suggestion
from edgeverify.base.names import name_key
from edgeverify.capture.files import is_stray, media_in

MAX_BYTES = 100 << 20
EYE_COLUMNS = ("eye1_x", "eye1_y", "eye2_x", "eye2_y")
_COLUMNS = ("path", "person", "split", "group", "session", "claimed", *EYE_COLUMNS)
_TITLE_ROWS = 20


@dataclass(frozen=True, eq=False)
class Row:
    path: Path
    person: str
    dataset: str
    """Which set it is from: the same name in two sets is two people."""
    columns: dict[str, str] = field(default_factory=dict)
    eyes: tuple[float, ...] | None = None

    @property
    def identity(self) -> tuple[str, str]:
        return self.dataset, self.person

    def get(self, column: str) -> str:
        return self.columns.get(column, "")


def read_dataset(source: Path) -> list[Row]:
    rows = _read_folder(source) if source.is_dir() else _read_manifest(source)
    if not rows:
        raise InputError(f"{source} lists no pictures; give a folder of one folder per person, or a CSV manifest")
    return rows


def pictures_by_person(source: Path) -> dict[str, list[Path]]:
    """Everyone to enrol. A person's folder that holds no picture is listed too, so that it can be reported."""
    people: dict[str, list[Path]] = {}
    for row in read_dataset(source):
        people.setdefault(row.person, []).append(row.path)
    known = set(map(name_key, people))
    empty = [folder for folder in _folders(source) if name_key(folder.name) not in known] if source.is_dir() else []
    return people | {folder.name: [folder] for folder in empty}


def _folders(root: Path) -> list[Path]:
    return sorted(path for path in root.iterdir() if path.is_dir() and not is_stray(path.name))


def _read_folder(root: Path) -> list[Row]:
    spellings: dict[str, str] = {}
    dataset = str(root.resolve())
    return [
        Row(path, spellings.setdefault(name_key(folder.name), folder.name), dataset)
        for folder in _folders(root)
        for path in media_in(folder)
    ]


def _read_manifest(source: Path) -> list[Row]:
    spellings: dict[str, str] = {}
    dataset = str(source.resolve())
    rows = []
    for line, cells in read_table(source, required=("path", "person")):
        where = f"{source} line {line}"
        for column in ("person", "claimed"):
            if cells.get(column):
                cells[column] = spellings.setdefault(name_key(cells[column]), cells[column])
        for column in cells.keys() & {"split", "group"}:
            cells[column] = unicodedata.normalize("NFKC", cells[column]).lower().rstrip(".")
        if "session" in cells:  # A spreadsheet can give whole numbers decimals.
            cells["session"] = re.sub(r"^(\d+)[.,]0+$", r"\1", cells["session"])
        path = source.parent / cells["path"].replace("\\", "/")
        rows.append(Row(path, cells["person"], dataset, cells, _eyes(cells, where)))
    return rows


def _eyes(cells: dict[str, str], where: str) -> tuple[float, ...] | None:
    values = [cells.get(column, "") for column in EYE_COLUMNS]
    if not any(values):
        return None
    try:
        x1, y1, x2, y2 = (float(value.replace(",", ".")) for value in values)
        if 1 <= math.hypot(x2 - x1, y2 - y1) < math.inf:
            return (x1, y1, x2, y2) if x1 <= x2 else (x2, y2, x1, y1)
    except ValueError:
        pass
    raise InputError(f"{where}: the eyes {values} are not two different points; give four numbers, or none")


def read_table(source: Path, required: tuple[str, ...]) -> list[tuple[int, dict[str, str]]]:
    """Each filled row below the header, with its line number, keyed by lower-case column name."""
    text = _read_text(source)
    table = []
    try:
        delimiter, skipped, header = _find_header(text, source, required)
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for row in itertools.islice(reader, skipped + 1, None):
            values = [value.strip() for value in row]
            if any("\n" in cell for column, cell in zip(header, row, strict=False) if column in _COLUMNS):
                raise InputError(f"{source} has a cell that runs on to line {reader.line_num}; close its quote")
            if not any(values):
                continue
            cells = dict(zip(header, values + [""] * len(header), strict=False))
            cells.pop("", None)
            if any(values[len(header) :]):
                raise InputError(f"{source} line {reader.line_num} has more cells than the header; quote its commas")
            for column in required:
                if not cells[column] or "\0" in cells[column]:
                    raise InputError(f"{source} line {reader.line_num} has no {column}; fill it in, or delete the row")
            table.append((reader.line_num, cells))
    except csv.Error as error:
        raise InputError(f"{source} is not a CSV table ({error}); save it again as CSV UTF-8") from error
    return table


def _read_text(source: Path) -> str:
    try:
        if not source.is_file():
            raise InputError(f"{source} is neither a folder nor a file; check the path")
        if source.stat().st_size > MAX_BYTES:
            raise InputError(f"{source} is larger than {MAX_BYTES >> 20} MB; split it")
        return source.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{source} is not UTF-8 text; save it again as CSV UTF-8") from error
    except OSError as error:
        raise InputError(f"{source} can't be read: {error.strerror}; check its permissions") from error


def column_name(text: str) -> str:
    return "_".join(unicodedata.normalize("NFC", text).lower().split())


def _find_header(text: str, source: Path, required: tuple[str, ...]) -> tuple[str, int, list[str]]:
    """The header is the first row that names the required columns: its delimiter, its index and its names."""
    candidates = []
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for index, row in enumerate(itertools.islice(reader, _TITLE_ROWS)):
            header = [column_name(cell) for cell in row]
            likeness = sum(bool(difflib.get_close_matches(name, header)) + (name in header) for name in required)
            candidates.append((likeness, -index, delimiter, header))
    likeness, index, delimiter, header = max(candidates, default=(0, 0, ",", []))
    missing = [name for name in _COLUMNS if name not in header]
    for name in filter(None, header):
        if header.count(name) > 1 and likeness:
            raise InputError(f"{source} has two columns named {name!r}; rename one")
        # A misspelt `split` would otherwise pass as a column of the user's own, and mix test people into training.
        if name not in _COLUMNS and difflib.get_close_matches(name, missing, cutoff=0.8):
            raise InputError(f"{source} has a column {name!r}; {suggestion(name, missing)}")
    if absent := [name for name in required if name not in header]:
        raise InputError(f"{source} has no {absent[0]!r} column; the header must name {' and '.join(required)}")
    return delimiter, -index, header
