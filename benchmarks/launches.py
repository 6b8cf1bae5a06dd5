"""Kernel launches and waits for the host, counted in the text of a program compiled for a GPU."""

import re
from dataclasses import dataclass, field

_LAUNCH = re.compile(r" (fusion|copy|custom-call|sort|fft|cholesky|triangular-solve)\(")
_CALLED = re.compile(r"(?:condition|body|to_apply|_computations?)=(\{.*?\}|\S+)")
_HEADER = re.compile(r"^(ENTRY )?%?([\w.-]+) \(.*\{$")


@dataclass
class Body:
    """A program, or one turn of one of its loops. Its own counts leave out those of its ``loops``."""

    name: str
    turns: int | None = 1  # None if the host must be asked after each
    launches: int = 0
    waits: int = 0
    loops: list["Body"] = field(default_factory=list)

    def walk(self) -> list["Body"]:
        return [self, *(body for loop in self.loops for body in loop.walk())]

    def total(self, count: str) -> int:
        """Return the ``launches`` or ``waits`` of one turn, with a loop of unknown length taken once."""
        return getattr(self, count) + sum((loop.turns or 1) * loop.total(count) for loop in self.loops)


def count_launches(text: str) -> Body:
    """A fusion, copy or library call is a launch. A branch is a wait, as is each turn of an open loop."""
    computations: dict[str, list[str]] = {}
    for line in text.splitlines():
        if header := _HEADER.match(line):
            lines = computations["" if header[1] else header[2]] = []
        elif line.startswith("  ") and computations:
            lines.append(line)

    def add(body: Body, computation: str) -> Body:
        for line in computations[computation]:
            operation = line.partition("metadata=")[0]
            called = re.findall(r"%([\w.-]+)", " ".join(_CALLED.findall(operation)))
            if " while(" in operation:
                known = re.search(r'"known_trip_count":\{"n":"(\d+)"', line)
                name = re.search(r'op_name="([^"]*)"', line)
                loop = Body(
                    name[1] if name else "", int(known[1]) if known else None, waits=0 if known else 1
                )
                # The condition of a loop of known length is never run.
                for part in called[1:] if known else called:
                    add(loop, part)
                body.loops.append(loop)
            elif re.search(r" (conditional|call)\(", operation):
                body.waits += " conditional(" in operation
                for part in called:
                    add(body, part)
            else:
                body.launches += bool(_LAUNCH.search(operation))
        return body

    return add(Body(""), "")
