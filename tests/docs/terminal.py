"""Runs a page's commands one by one, as a reader's shell would."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from support import status_of

DEFAULT_SERVER = re.compile(r"(http://)?(localhost|127\.0\.0\.1):8501")
# Any other program has to be added here, or to the list of commands that are not run.
PROGRAMS = ("shardrec", "python", "curl", "cat", "cp", "head", "ls", "mkdir")


def expanded(command):
    """Its words, after the shell has expanded variables, globs and braces."""
    script = ["bash", "-euc", f"printf '%s\\0' {command}"]
    return subprocess.run(script, capture_output=True, text=True, check=True).stdout.split("\0")[
        :-1
    ]


class Terminal(ExitStack):
    """`shardrec` runs in this process where it can, since a new one takes seconds to start."""

    def __init__(self, monkeypatch, capsys):
        super().__init__()
        self.in_process = True
        self._patch, self._capsys, self._url = monkeypatch, capsys, None
        self._server = self.enter_context(ExitStack())
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def run(self, command):
        """Its exit status, and all that it printed."""
        program, *arguments = shlex.split(command, comments=True)
        if program == "export" or ("=" in program and not arguments):
            for setting in expanded(command.removeprefix("export")):
                self._patch.setenv(*setting.split("=", 1))
            return 0, ""
        if program == "cd":
            self._patch.chdir(expanded(command)[1])
            return 0, ""
        assert program in PROGRAMS, f"{program} is not known to be safe to run"
        assert "://" not in DEFAULT_SERVER.sub("", command), "It names another host."
        if program == "curl":
            return self._request(command)
        if (program, arguments[0]) == ("shardrec", "serve"):
            return self._serve(expanded(command)[1:])
        needs_processes = {"|", ">", "&&", "--nproc"} & {word.split("=")[0] for word in arguments}
        if program == "shardrec" and self.in_process and not needs_processes:
            self._capsys.readouterr()
            return status_of(expanded(command)[1:]), "".join(self._capsys.readouterr())
        return self._in_shell(command)

    def _in_shell(self, command):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["bash", "-euo", "pipefail", "-c", command], **output)
        return done.returncode, done.stdout

    def _serve(self, arguments):
        """It takes a free port for the default one, and runs until the next server starts."""
        self._server.close()
        command = [sys.executable, "-m", "shardrec", *arguments, "--port=0"]
        server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self._server.enter_context(server)
        self._server.callback(server.terminate)
        log = ""
        for line in server.stderr:
            log += line
            if url := re.search(r"http://127\.0\.0\.1:\d+", line):
                self._url = url[0]
                return self._request("curl -s localhost:8501/health")
        return server.wait() or 1, log

    def _request(self, command):
        command, count = DEFAULT_SERVER.subn(self._url or "", command)
        assert self._url and count == 1, "A request must go to a server that the page has started."
        strict = "--noproxy '*' --fail-with-body --retry 5 --retry-connrefused"
        return self._in_shell(command.replace("curl", f"curl -q {strict}", 1))
