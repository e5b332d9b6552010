from tests.support.runs import ROOT, completed


def test_imports_run_one_way():
    result = completed("-c", "import sys, importlinter.cli as c; sys.exit(c.lint_imports(no_cache=True))")
    assert result.returncode == 0 and "2 kept" in result.stdout, result.stdout + result.stderr


def test_the_tests_mirror_the_source():
    folders = {path.parent.name for path in (ROOT / "tests").glob("*/test_*.py")}
    assert folders == {path.parent.name for path in (ROOT / "agent").glob("*/__init__.py")} | {
        "certifier",
        "sandbox",
    }
