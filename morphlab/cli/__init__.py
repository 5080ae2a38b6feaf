"""The `morphlab` command line: it parses arguments into requests and prints the results."""

from morphlab.cli.app import main

__all__ = ["main"]
