"""The pytest suites that any mount, and any kind of database, must pass. Subclass one in a test module."""

import pytest

pytest.register_assert_rewrite("tenfold.testing.databases", "tenfold.testing.mounts")

from tenfold.testing.databases import DatabaseSuite  # noqa: E402
from tenfold.testing.mounts import MountSuite  # noqa: E402

__all__ = ["DatabaseSuite", "MountSuite"]
