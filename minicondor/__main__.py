"""`python -m minicondor` is the `minicondor` command."""

import sys

from minicondor.tools.pool import main

if __name__ == "__main__":
    sys.exit(main())
