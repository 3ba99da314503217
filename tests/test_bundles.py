"""A bundle is installed whole or refused whole."""

import io
import json
import shutil
import zipfile
from contextlib import suppress
from dataclasses import replace

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeverify.base.errors import BundleError
from edgeverify.bundle.archive import Bundle, classic_bundle, read_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.store.people import Store
from scenes import ANA, FIXTURES, STRANGER, orl, people_folder

TINY = read_bundle(FIXTURES / "format-1.evb").with_people({})


def resealed(members=(), **manifest):
    return Bundle.sealed(replace(TINY.manifest, **manifest), TINY.members | dict(members)).pack()


def with_entry(name, data, count=1):
    buffer = io.BytesIO(TINY.pack())
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for index in range(count):
            archive.writestr(name.format(index), data)
    return buffer.getvalue()


def with_weights_outside(folder):
    model = onnx.load_from_string(TINY.members["embed.onnx"])
    onnx.external_data_helper.convert_model_to_external_data(model, location="weights.bin")
    onnx.external_data_helper.write_external_data_tensors(model, str(folder))
    return resealed({"embed.onnx": model.SerializeToString()})


def with_other_reference(_):
    reference = json.loads(TINY.members["reference.json"])
    reference["outputs"]["features"].reverse()
    return resealed({"reference.json": json.dumps(reference).encode()})


FAULTS = {
    "not a whole bundle": lambda _: TINY.pack()[:-200],
    "altered": lambda _: Bundle(replace(TINY.manifest, thresholds=[[0.1, -9], [1e-8, -8]]), TINY.members).pack(),
    "checksums": lambda _: Bundle(TINY.manifest, TINY.members | {"score.onnx": b"x"}).pack(),
    "newer format": lambda _: resealed(format=2),
    "../out.json": lambda _: with_entry("../out.json", b"{}"),
    "members": lambda _: with_entry("m{}.json", b"{}", 40),
    "MB": lambda _: with_entry("big.json", bytes(300 << 20)),
    "can't be loaded": with_weights_outside,
    "self-test": with_other_reference,
    "research": lambda _: resealed(research=True),
    "faulty manifest": lambda _: resealed(thresholds=[[1e-8, 1], [0.1, 2]]),
    "template of cy": lambda _: TINY.with_people({"cy": b"1234"}).pack(),
}


@pytest.mark.parametrize("word", FAULTS)
def test_a_faulty_bundle_is_refused_and_the_installed_one_stays(cli, home, tmp_path, word):
    (tmp_path / "bad.evb").write_bytes(FAULTS[word](tmp_path))
    assert cli("bundle", "install", "bad.evb").refused(6, word)
    assert cli("check", "ana", orl(ANA, 6), "--json").json["bundle"] == "classic"


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(-700, 3000), st.integers(0, 255)), min_size=1, max_size=4))
def test_fuzzed_bytes_give_the_same_bundle_or_a_message(tmp_path, edits):
    data = bytearray(TINY.pack())
    for place, value in edits:
        data[place] = value
    (tmp_path / "fuzzed.evb").write_bytes(data)
    with suppress(BundleError):
        assert read_bundle(tmp_path / "fuzzed.evb") == TINY


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=5,
)


@settings(max_examples=120)
@given(st.sampled_from(sorted(TINY.manifest.to_json())), anything)
def test_a_fuzzed_manifest_is_refused_or_works(cli, tmp_path, key, value):
    (tmp_path / "fuzzed.evb").write_bytes(resealed(**{key: value}))
    ran = cli("bundle", "install", "fuzzed.evb")
    assert cli("bundle", "show").code == 0 if ran.code == 0 else ran.refused(6)


def test_a_bundle_of_format_1_opens_whole(cli):
    assert cli("bundle", "install", FIXTURES / "format-1.evb").code == 0
    assert cli("check", "drawn", FIXTURES / "drawn.png").code == 0


def test_another_bundle_rebuilds_every_template(cli, home, tiny):
    before = cli("check", "ana", orl(ANA, 2), "--json").json
    assert "rebuilt 2 templates" in cli("bundle", "install", tiny).out
    between = cli("check", "ana", orl(ANA, 2), "--json").json
    cli("bundle", "install", "classic")
    assert between["outcome"] == "accept" and between["score"] != before["score"]
    assert cli("check", "ana", orl(ANA, 2), "--json").json["score"] == before["score"]


def test_people_travel_in_a_bundle_and_are_never_overwritten_stranded_or_restored(cli, home, tiny, tmp_path, names):
    members = people_folder(tmp_path / "members", [STRANGER, "s10"])
    (members / "s10").rename(members / "ana")
    assert cli("export", "-o", "door.evb", "--recipe", "classic", "--people", members).code == 0
    ran = cli("bundle", "install", "door.evb")
    assert f"added: {STRANGER}" in ran.out and "kept as already enrolled: ana" in ran.out
    assert [cli("check", STRANGER, orl(STRANGER, 6)).code, cli("check", "ana", orl("s10")).code] == [0, 1]
    assert b"people.json" not in (home / "store.sqlite").read_bytes()
    assert cli("bundle", "install", tiny).refused(6, STRANGER, "templates only")
    cli("remove", STRANGER)
    assert "removed earlier" in cli("bundle", "install", "door.evb").out
    assert names() == ["ana", "ben"]


def test_the_built_in_bundle_is_small_and_covers_every_rate():
    bundle = classic_bundle()
    assert len(bundle.pack()) <= 6_000_000 and Engine(bundle).self_test()
    assert (np.diff([bundle.threshold(rate) for rate in np.geomspace(1e-2, 1e-5 / 300, 30)]) > 0).all()


def test_a_manifest_read_and_sealed_again_is_the_same(empty_home):
    for bundle in (classic_bundle(), read_bundle(FIXTURES / "format-1.evb")):
        assert Bundle.sealed(bundle.manifest, bundle.members).digest == bundle.digest
    with Store(shutil.copytree(FIXTURES / "format-1-store", empty_home)) as store:
        assert store.template_kind() == TINY.template_kind
