"""Building CPython for WebAssembly, with every system call replaced by a trap."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sandbox.errors import SandboxError
from sandbox.limits import memory_limit

BOOT = Path(__file__).parent / "guest" / "boot.py"
WORLD = "package nxn:sandbox; world bare { export call: func(source: string, data: string) -> string; }"
COMPONENTIZE = "import sys, componentize_py; sys.exit(componentize_py.script())"
ARGUMENTS = ["-d", "bare.wit", "-w", "bare", "componentize", "--stub-wasi", "boot", "-o", "python.wasm"]
BUILD_ADDRESS_SPACE = 6_000_000 << 10


def build_wasm() -> bytes:
    with tempfile.TemporaryDirectory(prefix="nxn-build-") as name:
        folder = Path(name)
        (folder / "bare.wit").write_text(WORLD)
        shutil.copy(BOOT, folder)
        command = [sys.executable, "-c", COMPONENTIZE, *ARGUMENTS]
        env = os.environ | {"RUST_BACKTRACE": "0"}  # A backtrace would push the cause out of the message.
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, errors="replace")
        if done.returncode and (limit := memory_limit()) and limit < BUILD_ADDRESS_SPACE:
            raise SandboxError(
                f"Could not build the sandbox under ulimit -v {limit >> 10}. Run once with at least "
                f"{BUILD_ADDRESS_SPACE >> 10}: the build is kept, and using it takes far less."
            )
        if done.returncode:
            raise SandboxError(
                f"Could not build the sandbox: {done.stderr.strip()[-500:] or 'the build was killed'}\n"
                "It needs about 1 GB of memory and 200 MB of temporary disk space. If you have those, "
                "install nxn-discover again, in a new environment."
            )
        return (folder / "python.wasm").read_bytes()
