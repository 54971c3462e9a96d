import os
import sys

# `python -m` looks for modules in the current folder first, and an agent may be writing there.
if sys.path[:1] == [os.getcwd()]:  # noqa: PTH109
    del sys.path[0]

from tenfold.hosts.cli.main import main

main()
