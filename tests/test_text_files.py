"""Manifests, config.toml and recipes as people save them."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeverify.base import settings as settings_module
from edgeverify.base.errors import InputError
from edgeverify.base.settings import load_settings
from edgeverify.enrolling.roster import read_dataset
from edgeverify_export.model.recipe import read_recipe

CLEAN = "path,person,split,eye1_x,eye1_y,eye2_x,eye2_y\na/1.jpg,Zoë,dev,1.5,2,30,4\nb/2.jpg,007,world,,,,\n"


def read(tmp_path, text):
    (tmp_path / "faces.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [(row.path, row.person, row.get("split"), row.eyes) for row in read_dataset(tmp_path / "faces.csv")]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("path,person,split,eye1_x", " Path , PERSON,Split,Eye1 x").replace("dev", "Dev "),
        CLEAN.replace("\n", "\n\n,,,,,,\n"),
        "Members, spring 2027\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("dev", "ｄｅｖ."),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("Zoë", '"Zoë"'),
    ],
)
def test_a_manifest_as_saved_reads_like_the_clean_one(tmp_path, text):
    assert read(tmp_path, text) == [
        (tmp_path / "a/1.jpg", "Zoë", "dev", (1.5, 2, 30, 4)),
        (tmp_path / "b/2.jpg", "007", "world", None),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("person", "persn"), "did you mean 'person'"),
        (CLEAN.replace("split", "splt"), "did you mean 'split'"),
        (CLEAN.replace("split", "person"), "two columns"),
        (CLEAN.replace("1.5", "1,5"), "line 2 has more cells"),
        (CLEAN.replace("1.5", "nan"), "line 2: the eyes"),
        (CLEAN.replace("007", ""), "line 3 has no person"),
        (CLEAN.replace("Zoë", '"Zoë'), "quote"),
        ("path,person\n", "lists no pictures"),
        ("", "no 'path' column"),
    ],
)
def test_an_ambiguous_manifest_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_sessions_with_decimals_are_whole_numbers(tmp_path):
    (tmp_path / "faces.csv").write_text("path;person;session\na.jpg;a;1.0\nb.jpg;a;10,00\nc.jpg;a;10")
    assert [row.get("session") for row in read_dataset(tmp_path / "faces.csv")] == ["1", "10", "10"]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text(',;"\n\r\0\t\\e.-9', max_size=4)), max_size=5))
def test_fuzzed_manifests_give_rows_or_a_message(tmp_path, edits):
    text = CLEAN
    for place, inserted in edits:
        text = text[:place] + inserted + text[place + 1 :]
    with suppress(InputError):
        assert all(person for _, person, *_ in read(tmp_path, text))


def configure(home, text):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_bytes(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        "fmr = 0.001\nwalk_up = true\n",
        "\ufefffmr = 1e-3\r\n\r\nwalk_up = true\r\n",
        '# Front door\n  FMR = "0,001"\nWalk-Up = "True"',
    ],
)
def test_a_config_as_saved(empty_home, text):
    configure(empty_home, text)
    assert (load_settings().fmr, load_settings().walk_up) == (0.001, True)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("livenes = 'off'", "did you mean 'liveness'"),
        ("fmr = 0.9", "1e-05 to 0.01"),
        ("fmr = 0,001", "point in decimals"),
        ("fmr = 1e-3\nFMR = 1e-2", "twice"),
        ("liveness = false", "off or turn"),
        ("pulse = inf", "pulse"),
        ("on_accept = 3.5", "a list"),
        ("#" * (1 << 21), "larger than"),
    ],
    ids=range(8),
)
def test_a_faulty_config_stops_a_check(cli, home, text, word):
    configure(home, text)
    assert cli("check", "ana", "photo.jpg").refused(6, "config.toml", word)


def test_options_beat_the_environment_which_beats_the_file(empty_home, monkeypatch):
    configure(empty_home, "fmr = 1e-2")
    monkeypatch.setenv("EDGEVERIFY_FMR", "")
    assert load_settings().fmr == 1e-2
    monkeypatch.setenv("EDGEVERIFY_FMR", "1e-3")
    assert (load_settings().fmr, load_settings(fmr="1e-5").fmr) == (1e-3, 1e-5)


def test_the_system_config_names_the_store_and_stays_with_it(tmp_path, monkeypatch):
    configure(tmp_path, f"home = '{tmp_path / 'door'}'\nrelay = 'GPIO17'")
    monkeypatch.setattr(settings_module, "SYSTEM_CONFIG", tmp_path / "config.toml")
    monkeypatch.delenv("EDGEVERIFY_HOME")
    assert (load_settings().home, load_settings().relay) == (tmp_path / "door", "GPIO17")
    assert load_settings(home=tmp_path / "other").relay is None


def test_a_recipe_survives_being_written(tmp_path):
    (tmp_path / "copy.toml").write_text(read_recipe("classic").to_toml())
    assert read_recipe(str(tmp_path / "copy.toml")) == read_recipe("classic")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("fusion =", "fussion =", "did you mean 'fusion'"),
        ('"normalised_correlation"', '"normalized_correlation"', "did you mean 'normalised_correlation'"),
        ("select = true", "select = 1", "select can't be 1"),
    ],
)
def test_a_faulty_recipe_gets_a_suggestion(tmp_path, old, new, message):
    (tmp_path / "bad.toml").write_text(read_recipe("classic").to_toml().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_recipe(str(tmp_path / "bad.toml"))
