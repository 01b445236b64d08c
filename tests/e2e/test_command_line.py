"""What every command has in common: help, mistakes, completion and the manual."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import REPOSITORY, cannot_run, wait_until


def subcommands(sandbox, path):
    listing = sandbox.bursar("completion", "bash", "--", *path, "").out.splitlines()[1:]
    return [line.split("\t")[0] for line in listing]


def all_commands(sandbox, path=()):
    for name in subcommands(sandbox, path):
        yield (*path, name)
        yield from all_commands(sandbox, (*path, name))


def test_every_command_has_help_with_an_example_that_uses_its_own_options(sandbox):
    commands = list(all_commands(sandbox))
    assert {("submit",), ("budget", "lend"), ("token", "create")} <= set(commands)
    for path in commands:
        text = sandbox.bursar(*path, "--help").out
        assert f"Usage: bursar {' '.join(path)}" in text
        examples = re.search(r"\nExamples?:\n(.*)", text, re.DOTALL)
        assert examples, f"{path} has no example"
        for example in examples[1].splitlines():
            words = shlex.split(example, comments=True)
            if "bursar" not in words or words == ["bursar", "--version"]:
                continue
            words = words[words.index("bursar") + 1 :]
            named = max((each for each in commands if tuple(words[: len(each)]) == each), key=len)
            own = words[: next((at for at, word in enumerate(words) if word in ("--", "|", ">")), None)]
            known = re.findall(r"--[\w-]+", sandbox.bursar(*named, "--help").out)
            assert {word.split("=")[0] for word in own if word.startswith("--")} <= set(known), example


def test_help_can_be_asked_for_in_the_usual_ways(sandbox):
    assert sandbox.bursar().out == sandbox.bursar("--help").out == sandbox.bursar("help").out
    assert sandbox.bursar("help", "logs").out == sandbox.bursar("logs", "-h").out
    assert re.fullmatch(r"bursar \d+\.\d+\.\d+ \(.+\)\n", sandbox.bursar("--version").out)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("sumbit -- true", "did you mean 'submit'?"),
        ("budget lst", "did you mean 'list'?"),
        ("frobnicate", "see `bursar --help`"),
        ("submit --gpu 2 -- true", "did you mean '--gpus'?"),
        ("submit --min-runtme=2h -- true", "did you mean '--min-runtime'?"),
        ("submit --time 2h -- true", "did you mean '--time-limit'?"),
        ("submit", "COMMAND is missing"),
        ("submit --gpus", "--gpus needs a value"),
        ("submit --budget --gpus 2 -- true", "--budget needs its PATH"),
        ("submit --gpus two -- true", "--gpus: 'two'"),
        ("submit --gpus -1 -- true", "--gpus: '-1'"),
        ("submit --min-runtime soon -- true", "--min-runtime: 'soon'"),
        ("submit --memory lots -- true", "--memory: 'lots'"),
        ("submit --signal NOPE -- true", "--signal: 'NOPE'"),
        ("submit --free --min-runtime 1h -- true", "--min-runtime and --free contradict"),
        ("submit --free=no -- true", "takes no value"),
        ("submit --env NOT_SET -- true", "NAME=VALUE"),
        ("submit --after first -- true", "'first' is not a job's id"),
        ("submit missing.sh", "there is no script 'missing.sh'"),
        ("show", "ID is missing"),
        ("show 1 2", "did not expect '2'"),
        ("show 'one\ntwo'", "not a job's id"),
        ("jobs --order oldest", "choose from id, newest, queue"),
        ("jobs --limit 0", "a whole number from 1"),
        ("update 1", "nothing to change"),
        ("jobs --server localhost:80", "write unix:PATH or https://HOST:PORT"),
        ("jobs --server http://127.0.0.1:99999", "is not a server's address"),
        ("completion fish", "choose bash or zsh"),
    ],
)
def test_a_mistake_gets_one_line_and_exit_code_2(sandbox, line, told):
    nowhere = {"BURSAR_SERVER": f"unix:{sandbox.folder}/none.sock"}
    assert told in sandbox.bursar(*shlex.split(line), env=nowhere, check=False).mistake()


def test_without_a_server_a_command_says_how_to_get_one(sandbox):
    result = sandbox.bursar("--server", f"unix:{sandbox.folder}/none.sock", "submit", "--", "true", check=False)
    assert (result.code, result.out) == (1, "")
    assert "no server is running" in result.err
    assert "bursar serve" in result.err


def test_the_client_loads_no_heavy_library(sandbox):
    libraries = sandbox.run("ldd", sandbox.programs / "bursar").out
    assert "libc." in libraries
    assert not re.search(r"curl|ssl|crypto|sqlite|libpq|libicu|libcsv", libraries)


def test_a_server_loads_no_library_that_it_has_not_needed(server):
    server.wait_for(server.submit(sh="true"), "completed")
    libraries = Path(f"/proc/{server.process.pid}/maps").read_text()
    assert "libsqlite3" in libraries
    assert not re.search(r"libcurl|libpq|libicu", libraries)


def test_the_command_reference_is_current(sandbox):
    assert (REPOSITORY / "docs/commands.md").read_text() == sandbox.bursar("manual", "--markdown").out, (
        "run: build/bursar manual --markdown > docs/commands.md"
    )


def test_the_man_page_renders_every_command_without_a_warning(sandbox):
    if not shutil.which("groff"):
        cannot_run("groff is not installed")
    page = sandbox.run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", stdin=sandbox.bursar("manual").out)
    assert page.err == ""
    for path in all_commands(sandbox):
        assert f"bursar {' '.join(path)}" in page.out
    assert "--min-runtime DURATION" in page.out


SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source <(bursar completion bash)"),
    "zsh": (["zsh", "-f", "-i"], "autoload -U compinit; compinit -u -D; source <(bursar completion zsh)"),
    "zsh-fpath": (
        ["zsh", "-f", "-i"],
        "bursar completion zsh > _bursar; fpath=(~ $fpath); autoload -U compinit; compinit -u -D",
    ),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(serve, shell):
    command, setup = SHELLS[shell]
    if not shutil.which(command[0]):
        cannot_run(f"{command[0]} is not installed")
    server = serve(budgets="budget,share\nlanguage,1\nlanguage/pretrain,1\nvision,1\n")
    job = server.submit("--budget", "vision", sh="true")
    server.sandbox.write("my-script.sh", "true\n")
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.STDOUT}
    server.sandbox.spawn("setsid", "--ctty", "--wait", *command, env=server.environment({"TERM": "vt100"}), **terminal)
    os.close(theirs)
    seen = server.sandbox.home() / "seen"

    def after_tab(line):
        """Completes the line, then goes to its start and has the shell write it down."""
        seen.unlink(missing_ok=True)
        os.write(ours, f"{line}\t\x01echo \x05 > {seen}\n".encode())

        def written():
            while select.select([ours], [], [], 0)[0]:
                os.read(ours, 1 << 16)
            return seen.exists() and seen.read_text().strip()

        return wait_until(written, f"{shell} to complete {line!r}")

    try:
        os.write(ours, f"set -o emacs; {setup}; touch ready\n".encode())
        wait_until((server.sandbox.home() / "ready").exists, f"{shell} to start")
        assert after_tab("bursar subm") == "bursar submit"
        assert after_tab("bursar budget wh") == "bursar budget whatif"
        assert after_tab("bursar submit --gpus 2 --min-r") == "bursar submit --gpus 2 --min-runtime"
        assert after_tab("bursar submit --budget language/p") == "bursar submit --budget language/pretrain"
        assert after_tab("bursar jobs --order=q") == "bursar jobs --order=queue"
        assert after_tab("bursar submit --free my-") == "bursar submit --free my-script.sh"
        assert after_tab(f"bursar why --server {server.address} ") == f"bursar why --server {server.address} {job}"
        assert after_tab("bursar drain no") == "bursar drain node1"
    finally:
        os.close(ours)
