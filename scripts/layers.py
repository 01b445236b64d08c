#!/usr/bin/python3
"""Checks the shape of src/server that docs/architecture.md describes. `scripts/lint` runs it."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"
SERVER = SOURCES / "server"
ROOT = "."  # The files of src/server itself, which put the features together.

INCLUDE = re.compile(r'^#include "server/(?:(\w+)/)?', re.MULTILINE)
RULES = [
    # What a file must not hold, unless its path matches; and what to do instead.
    (r'"(SELECT|INSERT INTO|UPDATE|DELETE FROM) ', r"records\.cpp$", "SQL belongs in a records.cpp"),
    (r"\bControl&", r"^control/", "take a Context, a JobContext or Jobs, and not all of Control"),
    (r'[=!]= "(local|slurm|kubernetes)"|dynamic_cast<[^>]*Engine', r"^$", "ask for one of EngineAbilities"),
    (r'#include "server/http/', r"^(?!jobs/|base/)", "a job's rules know nothing of HTTP"),
]


def folder_of(file: Path) -> str:
    parts = file.relative_to(SERVER).parts
    return parts[0] if len(parts) > 1 else ROOT


def faults() -> Iterator[str]:
    uses: dict[str, set[str]] = defaultdict(set)
    for file in sorted(SERVER.rglob("*.[ch]pp")):
        text = file.read_text()
        uses[folder_of(file)] |= {used or ROOT for used in INCLUDE.findall(text)} - {folder_of(file)}
        for forbidden, exempt, remedy in RULES:
            found = re.search(forbidden, text)
            if found and not re.search(exempt, file.relative_to(SERVER).as_posix()):
                line = text.count("\n", 0, found.start()) + 1
                yield f"{file.relative_to(SOURCES.parent)}:{line}: {remedy}"
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as circle:
        yield f"src/server: these folders include each other in a circle: {' -> '.join(reversed(circle.args[1]))}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
