"""The program that a DAG's `.condor.sub` file names."""

import sys

from .dagman import main

sys.argv[0] = "dagman"  # the name by which it introduces itself to the schedd
sys.exit(main(sys.argv[1:]))
