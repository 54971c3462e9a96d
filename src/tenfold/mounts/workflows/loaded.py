"""The package that the operator's files are modules of, so that one called email.py hides no other module.

It is a real package, so that a process that a workflow starts with `multiprocessing` can import them too.
"""

import os

VARIABLE = "TENFOLD_WORKFLOWS"

__path__ = [folder] if (folder := os.environ.get(VARIABLE)) else []
