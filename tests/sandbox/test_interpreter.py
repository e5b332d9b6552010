import hashlib
import lzma
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import wasmtime

from sandbox import Interpreter, SandboxError
from sandbox.cache import cached_part
from sandbox.machine import compile_wasm
from tests.support.sandbox_shop import HISTORIES, hypothesis, shop

HASHING = hypothesis("return items.where(price=hash(x.last.item))")


def hashes(sandbox):
    output = sandbox.run(HASHING, HISTORIES)
    return output.groups[0].steps[0].vocabulary, output.fuel


def test_a_saved_interpreter_loads_and_a_changed_one_does_not(tmp_path):
    interpreter, path = shop().interpreter, tmp_path / "python.wasm.xz"
    interpreter.save(path)
    assert Interpreter.load(path, interpreter.digest).digest == interpreter.digest
    with pytest.raises(SandboxError, match="recorded hash"):
        Interpreter.load(path, "0" * 64)
    path.write_bytes(b"not an archive at all")
    with pytest.raises(SandboxError, match="damaged"):
        Interpreter.load(path, interpreter.digest)
    with pytest.raises(SandboxError, match="Restore it"):
        Interpreter.load(tmp_path / "absent", interpreter.digest)


@pytest.mark.parametrize("kind", ["native code", "another program", "a bomb"])
def test_only_an_interpreter_in_webassembly_loads(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("NXN_CACHE_DIR", str(tmp_path))
    empty = bytes(wasmtime.wat2wasm("(component)"))
    content = bytes({"native code": compile_wasm(empty), "another program": empty, "a bomb": 65 << 20}[kind])
    path = tmp_path / "python.wasm.xz"
    path.write_bytes(lzma.compress(content, preset=0))
    with pytest.raises(SandboxError):
        Interpreter.load(path, hashlib.sha256(content).hexdigest())


def test_threads_and_another_process_get_the_same_results():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(hashes, [shop()] * 12)) == [hashes(shop())] * 12
    script = (
        "import pickle, sys; sandbox, *arguments = pickle.load(sys.stdin.buffer); "
        "output = sandbox.run(*arguments); print((output.groups[0].steps[0].vocabulary, output.fuel))"
    )
    sent = pickle.dumps((shop(), HASHING, HISTORIES))
    printed = subprocess.check_output(
        [sys.executable, "-c", script], input=sent, cwd=Path(__file__).parents[2]
    )
    assert printed.decode().strip() == repr(hashes(shop()))


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """An empty cache, and a list that grows by one for each build."""
    monkeypatch.setenv("NXN_CACHE_DIR", str(tmp_path))
    return []


def fetch(builds):
    return cached_part("thing", lambda: builds.append(1) or b"built" * 100_000)


def test_concurrent_first_uses_build_once(builds):
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: fetch(builds).read_bytes(), range(6))) == {b"built" * 100_000}
    assert len(builds) == 1


def test_a_build_that_dies_leaves_a_usable_cache(builds):
    script = "import os; from sandbox.cache import cached_part; cached_part('thing', lambda: os._exit(9))"
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2]).returncode == 9
    assert fetch(builds).read_bytes() == b"built" * 100_000


@pytest.mark.parametrize("damaged", [b"", b"built" * 99_999 + b"BUILT"], ids=["emptied", "changed"])
def test_a_damaged_file_is_built_again(builds, damaged):
    fetch(builds).write_bytes(damaged)
    assert fetch(builds).read_bytes() == b"built" * 100_000


def test_an_unusable_cache_folder_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NXN_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(SandboxError, match="Set NXN_CACHE_DIR"):
        Interpreter.local()
