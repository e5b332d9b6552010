"""Starts and stops llama.cpp's server in a process of its own, where it can neither print nor crash a run."""

import json
import secrets
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from agent.errors import UserError
from agent.proposers.embedded import serve
from agent.proposers.endpoint.address import Address
from agent.terminal import printable


def require_llama_cpp() -> None:
    """Loaded in a process of its own, because on an older CPU that may be a crash."""
    command = [sys.executable, "-P", "-c", "import xllamacpp"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"it crashed with status {done.returncode}"
        raise UserError(
            f"The embedded model needs xllamacpp, which does not load here ({printable(cause[:300])}). "
            "Install it (pip install xllamacpp; on Linux also libgomp1), or start a run with "
            "--proposer search or --model NAME, which do without it."
        )


class LocalServer:
    def __init__(self, model: Path) -> None:
        self._model = model
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        self._process = subprocess.Popen(
            [sys.executable, "-P", serve.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            start_new_session=True,
        )

    def start(self) -> Address:
        """Load the model. The key goes through the pipe, where no process listing shows it."""
        assert self._process.stdin and self._process.stdout
        key = secrets.token_urlsafe(32)
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps({"model": str(self._model), "key": key}).encode() + b"\n")
        for line in self._process.stdout:
            if line.startswith(b"http://"):
                return Address(f"{line.decode().strip()}/v1", key)
        raise self.failure("it did not load")

    def failure(self, what: str) -> UserError:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        cause = next((line for line in lines if "error" in line.lower()), what)
        return UserError(
            f"The embedded model failed: {printable(cause[:400])}\n"
            f"Check that {self._model} is a whole chat model and fits in memory, or use --proposer search."
        )

    def close(self) -> None:
        with self._process, self._log:
            self._process.kill()
