"""One way in which a check went wrong."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from autoscan.program.check import Tolerance

#: The kinds of failure in which the target gave outputs.
WRONG_OUTPUTS = ("value", "shape", "dtype")
KINDS = (*WRONG_OUTPUTS, "nodes", "error", "crash", "timeout")
#: The signatures of a back end that left one program to Paddle, and of one that leaves every program.
NOT_REACHED, NOT_IN_USE = "not reached", "not in use"
#: The signatures of a back end that wrote into what is the caller's.
CHANGED_INPUT, CHANGED_OUTPUT = "changed input", "changed output"
#: The signature of a returned tensor whose memory does not hold the output as its shape says.
UNLIKE_HANDLE = "unlike its handle"
#: What gave a wrong answer, as a signature says it, where that was not the predictor's first on those feeds.
SECOND_RUN, AT_ONCE = "a second run", "clones that ran at once"
#: What glibc prints as it aborts.
DAMAGED_HEAP = re.compile(r"^(?:(?:free|malloc\w*|munmap_chunk)\(\): |double free|corrupted )", re.M)


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str
    #: What stays the same when the same fault is met on another program.
    signature: str = ""
    #: The label of the run and the name of the output that differed.
    run: str | None = None
    output: str | None = None
    #: What the back end printed, a native stack included.
    log: str = ""
    #: Plain Paddle went wrong, not the target.
    in_reference: bool = False
    #: Two runs of the same thing gave different answers.
    unstable: bool = False
    #: The tolerance that the output broke, where that is not the check's but was fitted to the output.
    tolerance: Tolerance | None = None
    #: The line of the log in which the back end says what went wrong before it died or raised.
    logged_cause: str | None = None
    #: The settings without which the check passes.
    settings: tuple[str, ...] = ()

    @property
    def is_later(self) -> bool:
        """Whether it is of an answer to feeds that had been run before."""
        return self.unstable or any(mark in self.signature for mark in (SECOND_RUN, AT_ONCE))

    @property
    def headline(self) -> str:
        """The message, with its logged cause and the settings that it needs, or with the side that failed."""
        if self.in_reference:
            return f"in plain Paddle, the reference: {self.message}"
        is_news = self.logged_cause and self.logged_cause not in self.message
        text = f"{self.message}, after it logged: {self.logged_cause}" if is_news else self.message
        needed = f"only with the setting{'s' * (len(self.settings) > 1)} {' and '.join(self.settings)}: "
        return needed * bool(self.settings) + text


def changed_input(name: str) -> Failure:
    return Failure("value", f"the back end changed the caller's input {name}", CHANGED_INPUT)


def changed_output(name: str) -> Failure:
    return Failure("value", f"a later run changed the output {name} after it was handed back", CHANGED_OUTPUT)


def unlike_handle(name: str) -> Failure:
    return Failure("value", f"the tensor {name} that run() returned differs from the output's handle", UNLIKE_HANDLE)


def error_signature(message: str) -> str:
    """An error without the sizes and names of one program: where it was raised, or else its words."""
    if places := re.findall(r"\(at (?:\S*/)?([^/\s]+:\d+)\)", message):
        return places[-1]
    return _words(message)[:120]


def _words(message: str) -> str:
    masked = re.sub(r"\[[^\]]*\]|'[^']*'|\(\)|\S*\d\S*", "#", message.strip().partition("\n")[0])
    return re.sub(r"#( #)+", "#", masked)


class Wording(NamedTuple):
    """How a failure with no outputs is known again, on another program or build."""

    signature: str
    #: An error's words, or a crash's innermost frame. Empty where the heap was damaged, which can surface anywhere.
    detail: str = ""

    @classmethod
    def of(cls, failure: Failure) -> Wording:
        if failure.kind != "crash":
            return cls(failure.signature, _words(failure.message)[:200] * (failure.kind == "error"))
        frames = [] if DAMAGED_HEAP.search(failure.log) else native_stack(failure.log)
        return cls(failure.signature, re.split("[<(]", frames[0])[0] if frames else "")

    def fits(self, failure: Failure) -> bool:
        other = Wording.of(failure)
        if failure.kind == "error":  # Its line moves from one build to the next.
            return other.signature == self.signature or other.detail == self.detail
        return other.signature == self.signature and (other.detail == self.detail or not (self.detail and other.detail))


def native_stack(log: str) -> list[str]:
    """The frames that Paddle's signal handler printed, the innermost first."""
    trace = log.rpartition("C++ Traceback (most recent call last):")
    frames = re.findall(r"^\d+ +(\S.*)", trace[2].partition("Error Message Summary")[0], re.M) if trace[1] else []
    return frames[::-1]
