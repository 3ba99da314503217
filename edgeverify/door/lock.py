"""The lock's relay: off, except for one bounded pulse."""

import threading

from edgeverify.base.errors import DoorError
from edgeverify.door.outputs.lines import Line


class Lock:
    """Any thread may open it. It shuts by a thread of its own, whatever the rest of the service is doing."""

    def __init__(self, relay: Line, seconds: float) -> None:
        self._relay, self._seconds = relay, seconds
        self._switching, self._closing = threading.Lock(), threading.Event()
        self._pulse: threading.Thread | None = None
        self.fault: DoorError | None = None
        """Set if the relay could not be switched off."""

    def pulse(self) -> None:
        """A pulse under way is not made longer."""
        with self._switching:
            if self._closing.is_set() or self.fault:
                raise self.fault or DoorError("the service is stopping; try again")
            if self._pulse is None:
                pulse = threading.Thread(target=self._shut, name="lock")
                pulse.start()  # First, so that the relay is never on with nothing to switch it off.
                self._pulse = pulse
                self._relay.set(True)

    def _shut(self) -> None:
        self._closing.wait(self._seconds)
        with self._switching:
            self._pulse = None
            self._switch_off()

    def _switch_off(self) -> None:
        try:
            self._relay.set(False)
        except OSError as error:
            self.fault = DoorError(f"the relay could not be switched off: {error.strerror}; check it at once")

    def close(self) -> None:
        """Switches the relay off, and raises if it has ever failed to."""
        with self._switching:
            self._closing.set()
            pulse = self._pulse
        if pulse:
            pulse.join()
        self._switch_off()
        self._relay.close()
        if self.fault:
            raise self.fault
