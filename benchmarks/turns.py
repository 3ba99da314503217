"""Simulated attempts under `turn`: people, the fakes that the checks were designed for, and other tricks."""

import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack

import cv2
import numpy as np

from attempts import BUNDLES, attempted
from cast import FAKES, Kind, Person, Take, cast, genuine
from common import parser, print_table, scratch_store
from edgeverify.base.decision import LivenessMode
from edgeverify.checking.attempt import Policy
from edgeverify.verifier import Verifier
from edgeverify_export.bundling.shipped import shipped_bundle
from filming import Trace, filmed_traces
from tricks import TRICKS

TURN = Policy(fmr=1e-4, liveness=LivenessMode.TURN)
RATES = (5, 10, 15, 30)


def trial(
    verifiers: Sequence[Verifier], person: Person, kind: Kind, traces: list[Trace], rate: float, seed: list[int]
) -> list[str]:
    """For each bundle `accepted`, `no match`, or the first check that did not pass.

    A fake is made from a photo that is enrolled, which is the worst case. A person is enrolled from other photos.
    """
    take = Take.of(person, verifiers[0].galleries.engine().locator, traces, rate, np.random.default_rng(seed))
    frames, photos = take.film(kind), person.enrolment if kind is genuine else person.poses[:1]
    name, ends = "/".join(photos[0].parts[-3:]).replace("/", " "), []
    for verifier in verifiers:
        if not verifier.store.find(name):
            verifier.enroll(name, photos)
        attempt = attempted(verifier.galleries.claimed(name), frames, rate, TURN)
        failed = [reading.check for reading in attempt.readings() if not reading.passed]
        ends.append("accepted" if attempt.decision().accepted else next(iter(failed), "no match"))
    return ends


def summary(ends: Sequence[str]) -> tuple[int, str]:
    counts = Counter(ends)
    return counts.pop("accepted", 0), ", ".join(f"{end} {count}" for end, count in counts.most_common())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("part", choices=("people", "fakes", "tricks"))
    arguments.add_argument("--split", choices=("dev", "eval"), default="eval")
    arguments.add_argument("--count", type=int, default=100, help="attempts of each kind")
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--bundle", choices=BUNDLES, action="append")
    options = arguments.parse_args()
    cv2.setNumThreads(1)
    people, traces, names = cast(options.faces, options.split), filmed_traces(options.faces), options.bundle or BUNDLES
    kinds: dict[str, tuple[Kind, Sequence[int]]] = {f"{rate} frames a second": (genuine, [rate]) for rate in (5, 30)}
    if options.part != "people":
        kinds = {label: (kind, RATES) for label, kind in (FAKES if options.part == "fakes" else TRICKS).items()}
        # No `eval` set has real photos of both sides, so fakes are also made of those who have.
        people = [person for person in cast(options.faces, "dev") + people if len(person.poses) > 1]
    rows = []
    with ExitStack() as stack:
        verifiers = [stack.enter_context(scratch_store(shipped_bundle(n, options.models), threads=1)) for n in names]
        for label, (kind, rates) in kinds.items():
            seed = [options.seed, zlib.crc32(label.encode())]
            order = np.resize(np.random.default_rng(seed).permutation(len(people)), options.count)
            ends = [
                trial(verifiers, people[who], kind, traces, rates[index % len(rates)], [*seed, index])
                for index, who in enumerate(order)
            ]
            rows.append([label, options.count, *(cell for each in zip(*ends, strict=True) for cell in summary(each))])
    print_table(["", "Of", *(cell for name in names for cell in (f"`{name}` accepted", "The rest ended at"))], rows)


if __name__ == "__main__":
    main()
