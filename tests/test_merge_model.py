"""Three stores with wrong clocks, driven at random, against a model that knows only what each store has been told."""

import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from edgeverify.enrolling.merge import merge_people
from edgeverify.store.people import Store
from edgeverify.store.people_file import parts_of

NAMES, CARDS = ("ana", "ben"), ("1", "2")
CLOCKS = (0.0, 1.8e9, 4e9)
stores, names, cards = st.integers(0, 2), st.sampled_from(NAMES), st.sampled_from(CARDS)
ONE_FACE_TO_A_NAME = SimpleNamespace(
    describe=lambda samples: (np.zeros((len(samples), 1, 1)), None),
    enrol=lambda *_: np.ones(1),
    score=lambda *_: np.ones((1, 1)),
    bundle=SimpleNamespace(threshold=lambda _: 0),
)


@dataclass(frozen=True, eq=False)
class Deed:
    what: str
    name: str | None
    thing: object
    after: frozenset
    """The deeds that its store knew of."""


class ThreeStores(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.serial = tempfile.TemporaryDirectory(), itertools.count()
        self.stores = [self.new_store() for _ in CLOCKS]
        self.known, self.files = [set() for _ in CLOCKS], []

    def new_store(self):
        store = Store(Path(self.folder.name, str(next(self.serial))))
        store.database.create()
        store.database.run("PRAGMA synchronous = OFF")
        return store

    def do(self, at, what, name, thing, action):
        with patch("time.time", return_value=CLOCKS[at]):
            action(self.stores[at])
        self.known[at].add(Deed(what, name, thing, frozenset(self.known[at])))

    @initialize()
    def start_with_a_shared_member(self):
        self.enrol(0, "ana", False)
        self.give(0, "ana", "1")
        self.carry(0, 1)
        self.carry(0, 2)

    @rule(at=stores, name=names, add=st.booleans())
    def enrol(self, at, name, add):
        sample, what = b"%d" % next(self.serial), "enrol"
        if self.stores[at].find(name):
            what = "add" if add else "replace"
        self.do(at, what, name, sample, lambda store: store.enrol(name, b"1234", [sample], add=what == "add"))

    @rule(at=stores, name=names)
    def remove(self, at, name):
        if self.stores[at].find(name):
            self.do(at, "remove", name, None, lambda store: store.remove(name))

    @rule(at=stores, name=names, card=cards)
    def give(self, at, name, card):
        if self.stores[at].find(name) and not self.stores[at].cards.given_to(card):
            self.do(at, "give", name, card, lambda store: store.cards.give(name, card))

    @rule(at=stores, card=cards)
    def withdraw(self, at, card):
        if self.stores[at].cards.given_to(card):
            self.do(at, "withdraw", None, card, lambda store: store.cards.withdraw([card]))

    @rule(source=stores, target_store=stores)
    def carry(self, source, target_store):
        self.files.append((list(parts_of(self.stores[source])), frozenset(self.known[source])))
        self.import_a_file(target_store, len(self.files) - 1)

    @rule(at=stores, number=st.integers(0, 30))
    def import_a_file(self, at, number):
        parts, deeds = self.files[number % len(self.files)]
        with patch("time.time", return_value=CLOCKS[at]):
            assert not merge_people(self.stores[at], ONE_FACE_TO_A_NAME, iter(parts)).clashes
        self.known[at] |= deeds

    def deeds(self, at, *kinds, **fields):
        return [d for d in self.known[at] if d.what in kinds and all(vars(d)[k] == v for k, v in fields.items())]

    @invariant()
    def nobody_removed_opens_and_nobody_else_is_shut_out(self):
        for (at, store), name in itertools.product(enumerate(self.stores), NAMES):
            removals, enrolments = self.deeds(at, "remove", name=name), self.deeds(at, "enrol", name=name)
            if any(all(removal in each.after for removal in removals) for each in enrolments):
                assert store.find(name)
            if removals and not any(removal in each.after for removal in removals for each in enrolments):
                assert not store.templates(name)
            if store.find(name):
                revoking = removals + self.deeds(at, "replace", name=name)
                assert not {old.thing for deed in revoking for old in deed.after} & set(store.samples(name))

    @invariant()
    def a_card_opens_only_if_it_was_given_after_every_withdrawal_of_it(self):
        for (at, store), card in itertools.product(enumerate(self.stores), CARDS):
            withdrawals = set(self.deeds(at, "withdraw", thing=card))
            holders = {each.name for each in self.deeds(at, "give", thing=card) if withdrawals <= each.after}
            assert store.cards.holder(card) in (None, *holders)
            if len(holders) == 1 and not self.deeds(at, "remove"):
                assert store.cards.holder(card) in holders

    def teardown(self):
        if self.files:
            self.check_convergence()
        for store in self.stores:
            store.close()
        self.folder.cleanup()

    def check_convergence(self):
        """A store that is given every file, newest first, ends as the three do once they have all met."""
        latest = [list(parts_of(store)) for store in self.stores]
        self.stores.append(self.new_store())
        for parts in [*latest, *(parts for parts, _ in reversed(self.files))]:
            merge_people(self.stores[-1], ONE_FACE_TO_A_NAME, iter(parts))
        for store, parts in itertools.product(self.stores[:-1], latest):
            merge_people(store, ONE_FACE_TO_A_NAME, iter(parts))
        states = [(store.people(), list(map(store.cards.holder, CARDS))) for store in self.stores]
        assert states == states[:1] * 4


TestThreeStores = ThreeStores.TestCase
TestThreeStores.settings = settings(max_examples=60, stateful_step_count=30)
