"""Which failures count against whom, and whom they lock out."""

import hashlib

from edgeverify.base.names import name_key
from edgeverify.store.lockouts import FREE_FAILURES, Lockouts

DOOR, WALK_UP, ANYONE = "door", "walk-up", "anyone"
"""The counters beside each name's own: of the whole door, of walk-up, and of other attempts that claim no name."""
SHARE_OF_ONE_NAME = 2
"""The most failures that one name adds to the door's counter. So one name alone can never lock the door."""
_RECORDED = "recorded "
"""A video file that is played as a camera has counters of its own. It is nobody at the door."""


def counter_of(name: str) -> str:
    return hashlib.sha256(name_key(name).encode()).hexdigest()[:16]


def unlock(lockouts: Lockouts, name: str | None) -> None:
    """The door, and this name or every name."""
    lockouts.require_writable()
    if name is None:
        lockouts.clear_all()
        return
    with lockouts.counters() as counters:
        names = DOOR, WALK_UP, ANYONE, counter_of(name)
        counters.clear([*names, *(_RECORDED + each for each in names)])


class Visit:
    """One camera attempt, as the lock-out sees it.

    It is charged as a failure from its first look, and only an accept takes that back. So neither walking away, nor a
    fault, nor pulling the plug spares an impostor; and of many attempts at once, only as many get a look as would have
    got one in turn.
    """

    def __init__(self, lockouts: Lockouts, claim: str | None, *, walk_up: bool, recorded: bool) -> None:
        self._lockouts, self._walk_up, self._prefix = lockouts, walk_up, _RECORDED if recorded else ""
        unnamed = WALK_UP if walk_up else ANYONE
        self._own, self._door = self._prefix + (counter_of(claim) if claim else unnamed), self._prefix + DOOR
        self.charged: list[str] = []
        """The counters that it has been added to."""

    def wait(self) -> int:
        """Seconds until it may be made."""
        return self._lockouts.wait([self._own, self._door])

    def wait_for(self, name: str) -> int:
        """Seconds until whoever it turned out to show may enter: claiming nobody is no way round a lock on a name."""
        counters = {self._prefix + counter_of(name), self._own, self._door}
        return self._lockouts.wait(counters - {self._own, self._door} if self.charged else counters)

    def charge(self) -> int:
        """Counts it, once. If others have locked it out meanwhile, returns the seconds to wait instead."""
        if self.charged:
            return 0
        with self._lockouts.counters() as counters:
            if wait := counters.wait([self._own, self._door]):
                return wait
            # Whoever walks by can fail at walk-up, so that never locks the door against a card.
            reaches_the_door = not self._walk_up and counters.failures(self._own) < SHARE_OF_ONE_NAME
            self.charged = [self._own, self._door] if reaches_the_door else [self._own]
            for counter in self.charged:
                counters.add(counter)
        return 0

    def failed(self) -> None:
        """A wait that it has earned runs from its end."""
        if self.charged:
            with self._lockouts.counters() as counters:
                for counter in self.charged:
                    if counters.failures(counter) >= FREE_FAILURES:
                        counters.add(counter, 0)

    def accepted(self, name: str, *, after_walk_up: bool) -> None:
        """`after_walk_up` says that this person has just left a walk-up attempt unfinished, to present a card."""
        with self._lockouts.counters() as counters:
            counters.clear([self._own, self._door, self._prefix + counter_of(name)])
            if after_walk_up:
                counters.forgive(WALK_UP)
