"""Runs the commands of a page of the manual."""

import re
from collections.abc import Mapping

from harness.sandbox import REPOSITORY, Result, Sandbox
from harness.server import Server
from harness.users import User

_BLOCK = re.compile(r"(?:<!-- (not run|as (\w+))[^\n]*-->\n+)?^```sh\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_page(
    page: str,
    where: Server | Sandbox,
    user: User | None = None,
    people: Mapping[str, User] | None = None,
    replace: Mapping[str, str] | None = None,
) -> list[Result]:
    """Runs each ```sh block of a page, such as "docs/researchers.md", in its own bash. Every command must succeed.

    A block after `<!-- not run: WHY -->` is left out, and one after `<!-- as NAME -->` runs as `people[NAME]`. Each
    name in `people` becomes that user's real name, and each key of `replace` becomes its value.
    """
    sandbox, env = (where.sandbox, where.environment()) if isinstance(where, Server) else (where, {})
    people = people or {}
    results = []
    for note, name, block in _BLOCK.findall((REPOSITORY / page).read_text()):
        if note == "not run":
            continue
        script = block
        for person, account in people.items():
            script = re.sub(rf"\b{person}\b", account.name, script)
        for old, new in (replace or {}).items():
            script = script.replace(old, new)
        results.append(sandbox.run("bash", "-euo", "pipefail", "-c", script, user=people.get(name, user), env=env))
    assert results, f"{page} has no commands"
    return results
