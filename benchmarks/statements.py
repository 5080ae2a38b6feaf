"""Counts the package's statements at two revisions: python -m benchmarks.statements BEFORE [AFTER]

A statement is an `ast.stmt` node other than a docstring, so comments and formatting do not affect the count.
"""

import argparse
import ast
import subprocess
from collections import Counter
from pathlib import Path

PROJECT_ROOT = Path(__file__).parent.parent
PACKAGE = "morphlab"


def count_statements(source):
    """Return the number of statements in `source`, excluding bare strings such as docstrings."""
    return sum(isinstance(node, ast.stmt) and not is_docstring(node) for node in ast.walk(ast.parse(source)))


def is_docstring(node):
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def run_git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=PROJECT_ROOT, encoding="utf-8")


def read_sources(revision):
    """Return each module's source by relative path, at a git revision or, for None, in the working tree."""
    if revision is None:
        paths = (PROJECT_ROOT / PACKAGE).rglob("*.py")
        return {path.relative_to(PROJECT_ROOT): path.read_text("utf-8") for path in paths}
    names = run_git("ls-tree", "-r", "--name-only", revision, PACKAGE).splitlines()
    return {Path(name): run_git("show", f"{revision}:{name}") for name in names if name.endswith(".py")}


def count_by_subpackage(revision):
    counts = Counter()
    for path, source in read_sources(revision).items():
        counts[path.parts[1] if len(path.parts) > 2 else "(top level)"] += count_statements(source)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", help="a git revision")
    parser.add_argument("after", nargs="?", help="a git revision (default: the working tree)")
    options = parser.parse_args()
    before, after = count_by_subpackage(options.before), count_by_subpackage(options.after)
    print(f"{'':14}{options.before:>14}{options.after or 'working tree':>14}")
    for name in sorted(before | after):
        print(f"{name:14}{before[name]:14}{after[name]:14}")
    print(f"{'total':14}{before.total():14}{after.total():14}")


if __name__ == "__main__":
    main()
