"""Entry point of `python -m morphlab`."""

import sys

from morphlab.cli import main

if __name__ == "__main__":
    sys.exit(main())
