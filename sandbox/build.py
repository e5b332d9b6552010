"""Building CPython for WebAssembly, with every system call replaced by a trap."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sandbox.errors import SandboxError

BOOT = Path(__file__).parent / "guest" / "boot.py"
WORLD = "package nxn:sandbox; world bare { export call: func(source: string, data: string) -> string; }"
COMPONENTIZE = "import sys, componentize_py; sys.exit(componentize_py.script())"
ARGUMENTS = ["-d", "bare.wit", "-w", "bare", "componentize", "--stub-wasi", "boot", "-o", "python.wasm"]


def build_wasm() -> bytes:
    with tempfile.TemporaryDirectory(prefix="nxn-build-") as name:
        folder = Path(name)
        (folder / "bare.wit").write_text(WORLD)
        shutil.copy(BOOT, folder)
        command = [sys.executable, "-c", COMPONENTIZE, *ARGUMENTS]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise SandboxError(
                f"Could not build the sandbox: {done.stderr.strip()[-500:] or 'the build was killed'}\n"
                "It needs about 1 GB of memory and 200 MB of temporary disk space. If you have those, "
                "run `pip install --force-reinstall nxn-discover` and try again."
            )
        return (folder / "python.wasm").read_bytes()
