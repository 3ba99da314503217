"""Card readers, the lock, events and the socket's requests, each on its own."""

import json
import os
import queue
import threading
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import gpiod
import pytest
from gpiod.line import Bias, Direction, Value
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeverify.base.errors import DoorError, UsageError
from edgeverify.door.control.protocol import parse_request
from edgeverify.door.events import MOST_QUEUED, Events, Fault
from edgeverify.door.inputs.readers import KEY_EVENT, Reader, typed
from edgeverify.door.lock import Lock
from edgeverify.door.outputs import lines


def test_a_keyboard_reader_counts_presses_only():
    events = [(4, 4, 458791), (1, 11, 1), (1, 11, 2), (1, 11, 0), (1, 42, 1), (1, 30, 1), (1, 79, 1), (1, 28, 1)]
    assert typed(b"".join(KEY_EVENT.pack(0, 0, *event) for event in events)) == b"0A1\n"


def test_a_serial_reader_is_read_and_reopened(tmp_path):
    cards, states, link = queue.Queue(), queue.Queue(), tmp_path / "ttyUSB0"
    with closing(Reader(f"{link}@9600", cards.put, states.put)):
        for number in ("0A0042", "0B0043"):
            assert "ttyUSB0" in states.get(timeout=10)
            ours, theirs = os.openpty()
            link.symlink_to(os.ttyname(theirs))
            assert states.get(timeout=10) is None
            os.write(ours, b"\x02" + number.encode() + b"\r\n\x03")
            assert cards.get(timeout=10) == number
            link.unlink()
            os.close(theirs)
            os.close(ours)


@pytest.mark.parametrize("active_low", [False, True])
def test_the_gpio_line_is_found_by_name_and_claimed_off(monkeypatch, active_low):
    values, claimed = [], {}

    class Chip(SimpleNamespace):
        def __init__(self, path):
            self.names = {"first": ["ID_SDA"], "second": ["GPIO4", "GPIO17"]}[path]

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def get_info(self):
            return SimpleNamespace(num_lines=len(self.names))

        def get_line_info(self, line):
            return SimpleNamespace(name=self.names[line])

        def request_lines(self, config, consumer):
            claimed.update(config)
            return SimpleNamespace(set_value=lambda _, value: values.append(value), release=lambda: None)

    monkeypatch.setattr(gpiod, "Chip", Chip)
    monkeypatch.setattr(lines, "gpio_chips", lambda: ["first", "second"])
    with closing(Lock(lines.open_line("GPIO17", active_low), 0.3)) as switch:
        bias = Bias.PULL_UP if active_low else Bias.PULL_DOWN  # So that it is still off once it is released.
        off = gpiod.LineSettings(
            direction=Direction.OUTPUT, bias=bias, active_low=active_low, output_value=Value.INACTIVE
        )
        assert (claimed, values) == ({"GPIO17": off}, [])
        switch.pulse()
        switch.pulse()
        time.sleep(1)
        assert values == [Value.ACTIVE, Value.INACTIVE]
    with pytest.raises(DoorError, match="no GPIO line is named GPIO99"):
        lines.open_line("GPIO99", active_low)


def test_the_lock_opens_once_for_many_threads_and_shuts_by_itself():
    levels = queue.Queue()
    with closing(Lock(SimpleNamespace(set=levels.put, close=lambda: None), 1)) as lock:
        for _ in range(8):
            threading.Thread(target=lock.pulse).start()
        assert [levels.get(timeout=10), levels.get(timeout=10)] == [True, False]
    with pytest.raises(DoorError, match="stopping"):
        lock.pulse()


def test_a_stuck_sink_keeps_only_the_latest_events_and_delays_no_other():
    stuck, slow, prompt = threading.Event(), [], queue.Queue()
    with closing(Events()) as events:
        events.subscribe(lambda event: stuck.wait(20) and slow.append(event.part))
        events.subscribe(prompt.put)
        for number in range(3 * MOST_QUEUED):
            events.publish(Fault(part=str(number), reason=""))
            assert prompt.get(timeout=10).part == str(number)
        stuck.set()
    assert len(slow) <= MOST_QUEUED + 1 and slow[-1] == str(number)


values = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4) | st.lists(st.none(), max_size=1)
messages = st.fixed_dictionaries(
    {"request": st.sampled_from(["open", "check", "frames", "status", "events"]) | values},
    optional=dict.fromkeys(["name", "card", "fmr", "liveness", "timeout", "device"], values),
)


@settings(max_examples=400)
@given(messages.map(lambda message: json.dumps(message).encode()) | st.binary(max_size=30))
def test_no_fuzzed_request_to_open_carries_a_setting(line):
    with suppress(UsageError):
        request = parse_request(line)
        assert request.kind != "open" or {request.fmr, request.liveness, request.timeout, request.device} == {None}
