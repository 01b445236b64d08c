"""Runs clang-tidy on each folder as one translation unit, and remembers the units that passed by their content.

Much of clang-tidy's time goes on parsing library headers, so a folder costs little more than one file.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = "clang-tidy-19"
PLUGIN_SOURCE = ROOT / "scripts/tidy_plugin.cpp"
PLUGIN_FLAGS = ["-std=c++20", "-isystem", "/usr/lib/llvm-19/include"]

# Following calls into the libraries would multiply the analyzer's time, and mostly report their doings.
ANALYZER_SETTINGS = "mode=shallow,c++-stdlib-inlining=false,c++-template-inlining=false,max-nodes=10000"
EXTRA_FLAGS = ["-Xclang", "-analyzer-config", "-Xclang", ANALYZER_SETTINGS, "-Wno-deprecated-declarations"]


@dataclass
class Unit:
    """The sources that one target takes from one folder, and the headers beside them."""

    folder: Path
    target: str
    flags: list[str]
    files: list[Path] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.folder.relative_to(ROOT)} ({self.target})"

    def write(self, build: Path) -> Path:
        # The analyzer looks into included sources only under a main file with this word in its name.
        main = build / f"UnifiedSource-{re.sub(r'[^a-zA-Z0-9]+', '-', self.name)}.cpp"
        main.write_text("".join(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in self.files))
        return main


def compiler_flags(command: str) -> list[str]:
    words = shlex.split(command)[1:]
    return words[: words.index("-o")]


def read_units(build: Path) -> list[Unit]:
    units: dict[tuple[Path, str], Unit] = {}
    seen: set[Path] = set()  # A test may compile a source of the product a second time.
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        target = re.search(r"CMakeFiles/([^/]+)\.dir/", entry["command"])
        if build in source.parents or not target or source in seen:
            continue
        seen.add(source)
        flags = compiler_flags(entry["command"])
        unit = units.setdefault((source.parent, target[1]), Unit(source.parent, target[1], flags))
        unit.flags += [flag for flag in flags if flag.startswith("-D") and flag not in unit.flags]
        unit.files.append(source)
    return list(units.values())


def add_header(units: list[Unit], header: Path) -> None:
    """A header is checked with its folder's largest unit. Without one, it borrows the flags of the nearest."""
    nearest = max(
        units,
        key=lambda unit: (
            unit.folder == header.parent,
            len(Path(os.path.commonpath([unit.folder, header])).parts),
            len(unit.files),
        ),
    )
    if nearest.folder != header.parent:
        nearest = Unit(header.parent, "headers", nearest.flags)
        units.append(nearest)
    nearest.files.append(header)


@functools.cache
def digest_of(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@functools.cache
def tool_digest() -> bytes:
    version = subprocess.run([TIDY, "--version"], capture_output=True, check=True).stdout.splitlines()[0]
    return version + b"".join(digest_of(str(file)) for file in (ROOT / ".clang-tidy", __file__, PLUGIN_SOURCE))


def build_plugin(cache: Path) -> Path:
    plugin = cache / f"{hashlib.sha256(tool_digest()).hexdigest()}.so"
    if not plugin.exists():
        draft = plugin.with_suffix(f".{os.getpid()}")
        subprocess.run(["clang++-19", *PLUGIN_FLAGS, "-shared", "-fPIC", PLUGIN_SOURCE, "-o", draft], check=True)
        draft.rename(plugin)
    return plugin


def content_key(unit: Unit, main: Path) -> str | None:
    """Covers all that the result depends on, but not where the checkout is. None if a header is missing."""
    listing = subprocess.run(["clang++-19", *unit.flags, "-M", main], capture_output=True, text=True, check=False)
    if listing.returncode != 0:
        return None
    included = [path for path in shlex.split(listing.stdout.replace("\\\n", " "))[1:] if path != str(main)]
    key = hashlib.sha256(tool_digest())
    key.update("\0".join([*unit.flags, *included]).replace(str(ROOT), "").encode())
    for path in included:
        key.update(digest_of(path))
    return key.hexdigest()


def tidy(unit: Unit, build: Path, cache: Path, plugin: Path) -> bool:
    main = unit.write(build)
    key = content_key(unit, main)
    if key and (cache / key).exists():
        return True
    own_files = f"^{re.escape(str(unit.folder))}/[^/]*$"
    command = [TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", f"--header-filter={own_files}"]
    command += [f"--load={plugin}", str(main)]
    started = time.monotonic()
    result = subprocess.run([*command, "--", *unit.flags, *EXTRA_FLAGS], capture_output=True, text=True, check=False)
    passed = result.returncode == 0
    findings = "" if passed else (result.stdout or result.stderr).replace(f"{ROOT}/", "")
    verdict = "passed" if passed else "FAILED"
    print(f"{findings}{unit.name}: {verdict} in {time.monotonic() - started:.0f} s", flush=True)
    if passed and key:
        (cache / key).touch()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", type=Path, nargs="+", help="sources and headers, whose folders are checked")
    arguments = parser.parse_args()
    build: Path = arguments.build.resolve()
    files: list[Path] = sorted(file.resolve() for file in arguments.files)

    units = [*read_units(build), Unit(PLUGIN_SOURCE.parent, "plugin", PLUGIN_FLAGS, [PLUGIN_SOURCE])]
    for folder in sorted({file.parent for file in files}):
        for header in sorted([*folder.glob("*.hpp"), *folder.glob("*.h")]):
            add_header(units, header)
    unbuilt = set(files).difference(*(unit.files for unit in units))
    for file in sorted(unbuilt):
        print(f"{file.relative_to(ROOT)}: no target builds this file, so it cannot be checked")

    chosen = [unit for unit in units if not set(unit.files).isdisjoint(files)]
    chosen.sort(key=lambda unit: -sum(file.stat().st_size for file in unit.files))
    arguments.cache.mkdir(parents=True, exist_ok=True)
    plugin = build_plugin(arguments.cache)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda unit: tidy(unit, build, arguments.cache, plugin), chosen))
    print(f"clang-tidy: {sum(results)} of {len(results)} units passed")
    return 0 if all(results) and not unbuilt else 1


if __name__ == "__main__":
    sys.exit(main())
