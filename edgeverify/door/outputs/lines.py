"""Output lines, such as the relay's. Each starts off."""

from pathlib import Path
from typing import Protocol

from edgeverify.base.errors import DoorError


class Line(Protocol):
    def set(self, on: bool) -> None: ...

    def close(self) -> None: ...


class FileLine:
    """Writes the level, 0 or 1, to a file: an LED or relay under /sys, or a plain file for trying things out."""

    def __init__(self, path: Path, active_low: bool) -> None:
        self._file, self._active_low = path.open("ab", buffering=0), active_low
        self.set(False)

    def set(self, on: bool) -> None:
        self._file.write(b"1\n" if on != self._active_low else b"0\n")

    def close(self) -> None:
        self._file.close()


class GpioLine:
    """Found by name, such as GPIO17, because chip numbers differ between boards."""

    def __init__(self, name: str, active_low: bool) -> None:
        try:
            import gpiod
            from gpiod.line import Bias, Direction, Value
        except ModuleNotFoundError as error:
            raise DoorError(f"the relay {name} needs gpiod; install the door extra: pip install '.[door]'") from error
        self._name, self._values = name, (Value.INACTIVE, Value.ACTIVE)
        for path in gpio_chips():
            with gpiod.Chip(path) as chip:
                if any(chip.get_line_info(line).name == name for line in range(chip.get_info().num_lines)):
                    # Output and off in one step, so that the pin never passes through on.
                    # The bias is for afterwards: a pin that is released becomes an input, and keeps only its pull.
                    bias = Bias.PULL_UP if active_low else Bias.PULL_DOWN
                    off = gpiod.LineSettings(
                        Direction.OUTPUT, bias=bias, active_low=active_low, output_value=Value.INACTIVE
                    )
                    self._request = chip.request_lines({name: off}, consumer="edgeverify")
                    return
        raise DoorError(f"no GPIO line is named {name}; see the names with: gpioinfo")

    def set(self, on: bool) -> None:
        self._request.set_value(self._name, self._values[on])

    def close(self) -> None:
        self._request.release()


def gpio_chips() -> list[str]:
    return sorted(str(path) for path in Path("/dev").glob("gpiochip*") if not path.is_symlink())


def open_line(spec: str, active_low: bool) -> Line:
    try:
        if spec.startswith("file:"):
            return FileLine(Path(spec.removeprefix("file:")), active_low)
        return GpioLine(f"GPIO{spec}" if spec.isdecimal() else spec, active_low)
    except OSError as error:
        raise DoorError(
            f"the relay {spec} can't be used: {error.strerror}; check who holds it, and the group gpio"
        ) from error
