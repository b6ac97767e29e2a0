"""One way in which a check went wrong."""

from __future__ import annotations

import re
from dataclasses import dataclass

#: The kinds of failure in which the target gave outputs.
WRONG_OUTPUTS = ("value", "shape", "dtype")
KINDS = (*WRONG_OUTPUTS, "nodes", "error", "crash", "timeout")
#: The signatures of a back end that left one program to Paddle, and of one that leaves every program.
NOT_REACHED, NOT_IN_USE = "not reached", "not in use"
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

    @property
    def headline(self) -> str:
        """The message, with the side that failed where that is not the target."""
        return f"in plain Paddle, the reference: {self.message}" if self.in_reference else self.message


def error_signature(message: str) -> str:
    """An error without the sizes and names of one program: where it was raised, or else its words."""
    if places := re.findall(r"\(at (?:\S*/)?([^/\s]+:\d+)\)", message):
        return places[-1]
    return re.sub(r"\[[^\]]*\]|'[^']*'|\S*\d\S*", "#", message.strip().partition("\n")[0])[:120]
