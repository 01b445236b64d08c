"""Runs `bursar import` on a text, and reads the scenario back."""

import csv
from typing import Any

from harness import Result, Sandbox


class Importer:
    def __init__(self, sandbox: Sandbox, kind: str) -> None:
        self.sandbox = sandbox
        self.kind = kind
        self.out = sandbox.home() / "scenario"

    def run(self, content: str | bytes, *options: object, check: bool = True) -> Result:
        self.sandbox.write("history", content)
        return self.sandbox.bursar("import", self.kind, "history", "--out", self.out, *options, check=check)

    def __call__(self, content: str | bytes, *options: object) -> Any:
        return self.run(content, *options, "--json").json()

    def mistake(self, content: str | bytes, *options: object) -> str:
        return self.run(content, *options, check=False).mistake()

    def rows(self, file: str, *columns: str) -> list[str]:
        """The filled cells of those columns, with spaces between them."""
        with (self.out / f"{file}.csv").open(newline="") as text:
            return [" ".join(row[column] for column in columns if row[column]) for row in csv.DictReader(text)]
