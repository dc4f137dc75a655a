"""The program that a DAG's `.condor.sub` file names."""

import sys

from minicondor.dag.options import Options

from .dagman import main
from .runtime import LocalRuntime

sys.argv[0] = "dagman"  # the name by which it introduces itself to the schedd
sys.exit(main(Options.from_words(sys.argv[1:]), LocalRuntime()))
