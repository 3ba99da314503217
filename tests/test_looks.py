"""Looks and verdicts, on scores given by hand."""

import numpy as np
import pytest

from edgeverify.base.decision import Liveness
from edgeverify.checking.looks import Look, take_look
from edgeverify.checking.verdict import Evidence, verdict
from edgeverify.face.advice import Advice

HIT, MISS = (Look(person=0, name="ana", score=score, threshold=5) for score in (7, 2))


@pytest.mark.parametrize(
    ("pool", "name", "score", "accepted"),
    [
        ([(6, 0), (7, 0), (1, 9)], "ana", 6, True),
        ([(9, 2), (1, 2), (1, 2)], "ben", 2, False),
        ([(9, 0), (4, 0)], "ana", 4, False),
        ([(5, 0)], "ana", 5, True),
        ([(9, 0), (0, 9), (0, 0)], "ana", 0, False),
    ],
    ids=["two of three", "one lucky frame", "the lower of two", "a tie", "two faces"],
)
def test_a_look_is_each_persons_median(pool, name, score, accepted):
    look = take_look(np.array(pool, float), ["ana", "ben"], threshold=5)
    assert (look.name, look.score, look.accepted) == (name, score, accepted)


@pytest.mark.parametrize(
    ("evidence", "outcome", "liveness", "reason"),
    [
        (Evidence(obstacle=Advice.TOO_DARK), "no_face", "not_checked", "too dark"),
        (Evidence(looks=(MISS,)), "reject", "not_checked", "the face does not match"),
        (Evidence(looks=(MISS, MISS, HIT), matched=HIT), "accept", "not_checked", "the face matches"),
        (Evidence(looks=(MISS, MISS, MISS, HIT), matched=HIT), "reject", "not_checked", "the face does not match"),
        (Evidence(looks=(HIT,), matched=HIT, liveness=Liveness.PASSED), "accept", "passed", "the face matches"),
        (Evidence(looks=(HIT,), matched=HIT, liveness=Liveness.FAILED, objection="flat"), "reject", "failed", "flat"),
        (Evidence(looks=(HIT,), matched=HIT, refusals=3), "reject", "not_checked", "the face does not match"),
        (Evidence(looks=(HIT,), liveness=Liveness.FAILED, objection="ink", refusals=3), "reject", "failed", "ink"),
        (Evidence(looks=(HIT,), liveness=Liveness.PASSED), "reject", "not_checked", "the face does not match"),
        (Evidence(looks=(MISS,), matched=MISS), "reject", "not_checked", "the face does not match"),
        (
            Evidence(looks=(MISS,), liveness=Liveness.FAILED, walked_away=True),
            "reject",
            "not_checked",
            "the face does not match",
        ),
        (
            Evidence(looks=(HIT,), liveness=Liveness.FAILED, objection="flat", walked_away=True),
            "reject",
            "failed",
            "flat",
        ),
    ],
)
def test_the_verdict_follows_from_the_evidence(evidence, outcome, liveness, reason):
    decision = verdict(evidence)
    assert (decision.outcome, decision.liveness, decision.reason) == (outcome, liveness, reason)
