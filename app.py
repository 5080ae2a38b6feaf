"""Serves the lab, in an environment that has requirements.txt installed. Takes the options of `morphlab serve`."""

import sys

from morphlab.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
