"""The program that a DAG's `.condor.sub` file names."""

import sys

from .dagman import main

sys.exit(main(sys.argv[1:]))
