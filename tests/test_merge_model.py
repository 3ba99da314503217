"""Three stores with wrong clocks, driven at random, against a model that knows only what each store has been told."""

import itertools
import os
import random
import time
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from edgeverify.enrolling.merge import merge_people
from edgeverify.store.people import Store
from edgeverify.store.people_file import parts_of

NAMES, CARDS = ("ana", "ben"), ("1", "2")
CLOCKS = (0.0, 1.8e9, 4e9)
STEPS = 60
# A sample's first byte is its face. Two samples score 10 if that is the same, and otherwise 0.
ENGINE = SimpleNamespace(
    describe=lambda samples: (np.array([[[sample.data[0]]] for sample in samples]), None),
    enrol=lambda features, _: features[0, 0],
    score=lambda features, _, templates: 10.0 * (features == templates.T),
    bundle=SimpleNamespace(threshold=lambda _: 5),
)


@dataclass(frozen=True, eq=False)
class Deed:
    what: str
    name: str | None
    thing: object
    after: frozenset
    """The deeds that its store knew of."""


def kept_samples(store, name):
    return store.samples(name, [each for enrolment in store.dossier(name).enrolments for each in enrolment.samples])


class World:
    def __init__(self, folder, monkeypatch, seed, faces):
        self.chance, self.serial, self.faces, self.now = random.Random(seed), itertools.count(), faces, 0.0
        monkeypatch.setattr(time, "time", lambda: self.now)
        monkeypatch.setattr(os, "fsync", lambda _: None)
        self.stores = [Store(folder / str(number)) for number in range(len(CLOCKS) + 1)]
        for store in self.stores:
            store.database.create()
            store.database.run("PRAGMA synchronous = OFF")
        self.known, self.files = [set() for _ in CLOCKS], []

    def step(self):
        at, name, card = self.chance.randrange(len(CLOCKS)), self.chance.choice(NAMES), self.chance.choice(CARDS)
        store, self.now = self.stores[at], CLOCKS[at] + next(self.serial)
        what = self.chance.choice(["enrol"] * 3 + ["give"] * 3 + ["remove", "withdraw"] + ["carry"] * 3 + ["stale"])
        member, held = store.find(name), name in [person.name for person in store.people(held=True)]
        if what == "enrol" and not held:
            self.enrol(at, name, self.chance.choice(["add", "replace"]) if member else "enrol")
        elif what == "remove" and (member or held):
            store.remove(name)
            self.note(at, what, name, None)
        elif what == "give" and member and not store.cards.given_to(card):
            store.cards.give(name, card)
            self.note(at, what, name, card)
        elif what == "withdraw":
            store.adopt_key()
            store.cards.withdraw([card])
            self.note(at, what, None, card)
        elif what == "carry":
            source = self.chance.randrange(len(CLOCKS))
            self.files.append((list(parts_of(self.stores[source])), frozenset(self.known[source])))
            self.take_in(at, *self.files[-1])
        elif what == "stale" and self.files:
            self.take_in(at, *self.chance.choice(self.files))

    def enrol(self, at, name, what):
        store = self.stores[at]
        face = self.chance.randrange(self.faces) if what == "enrol" else store.samples(name)[0][0]
        sample = bytes([face]) + b"%d" % next(self.serial)
        store.enrol(name, np.float32([face]).tobytes(), [sample], add=what == "add")
        self.note(at, what, name, sample)

    def note(self, at, what, name, thing):
        self.known[at].add(Deed(what, name, thing, frozenset(self.known[at])))

    def take_in(self, at, parts, deeds):
        merge_people(self.stores[at], ENGINE, iter(parts))
        self.known[at] |= deeds

    def deeds(self, at, what, **fields):
        return [each for each in self.known[at] if vars(each) | fields == vars(each) and each.what == what]

    def check_people(self):
        """Nobody removed opens, replaced samples stay gone, and nobody else is shut out."""
        for at, name in itertools.product(range(len(CLOCKS)), NAMES):
            store, removals = self.stores[at], self.deeds(at, "remove", name=name)
            enrolments = self.deeds(at, "enrol", name=name)
            if any(all(removal in each.after for removal in removals) for each in enrolments):
                assert store.find(name)
            if removals and not any(removal in each.after for removal in removals for each in enrolments):
                assert not store.templates(name)
            revoking = removals + self.deeds(at, "replace", name=name)
            assert not {old.thing for deed in revoking for old in deed.after} & set(kept_samples(store, name))

    def check_cards(self):
        """A card opens only if it was given after every withdrawal of it."""
        for at, card in itertools.product(range(len(CLOCKS)), CARDS):
            withdrawals, holder = set(self.deeds(at, "withdraw", thing=card)), self.stores[at].cards.holder(card)
            holders = {each.name for each in self.deeds(at, "give", thing=card) if withdrawals <= each.after}
            assert holder in (None, *holders)
            if len(holders) == 1 and self.faces == 1 and not self.deeds(at, "remove"):
                assert holder in holders

    def check_faces(self):
        """No name ever holds two faces."""
        for store, name in itertools.product(self.stores, NAMES):
            assert len({sample[0] for sample in kept_samples(store, name)}) <= 1

    def check_convergence(self):
        """A fourth store that is given every file ever made, shuffled, ends as the three do once they have all met."""
        *three, fourth = self.stores
        latest = [list(parts_of(store)) for store in three]
        for parts in self.chance.sample(files := latest + [parts for parts, _ in self.files], len(files)):
            merge_people(fourth, ENGINE, iter(parts))
        for store, parts in itertools.product(three, latest):
            merge_people(store, ENGINE, iter(parts))
        states = [(s.people(), s.people(held=True), list(map(s.cards.holder, CARDS))) for s in self.stores]
        assert states == states[:1] * len(states)


@pytest.mark.parametrize("seed", range(40))
def test_three_stores_converge_and_nothing_revoked_ever_opens(tmp_path, monkeypatch, seed):
    world = World(tmp_path, monkeypatch, seed, faces=1)
    for _ in range(STEPS):
        world.step()
        world.check_people()
        world.check_cards()
    world.check_convergence()


@pytest.mark.parametrize("seed", range(25))
def test_namesakes_are_never_mixed(tmp_path, monkeypatch, seed):
    world = World(tmp_path, monkeypatch, seed, faces=3)
    for _ in range(STEPS):
        world.step()
        world.check_faces()
        world.check_cards()
