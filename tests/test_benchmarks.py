from benchmarks.statements import count_statements

SOURCE = '''
"""Module docstring."""
import os


def list_names(directory):
    """Function docstring."""
    if directory:  # A comment.
        first = 1; second = 2
    return [
        name for name in os.listdir(directory)
    ]
'''


def test_nested_statements_are_counted_and_docstrings_are_not():
    assert count_statements(SOURCE) == 6
