"""Each kind of database passes the suite that is shipped for new ones."""

import pytest

from tenfold.testing.databases import DatabaseSuite


class TestEachKind(DatabaseSuite):
    @pytest.fixture(autouse=True)
    def _server(self, kind, new_database):
        self.kind, self.new_database = kind, new_database

    def make_database(self, statements):
        return self.new_database(self.kind, "; ".join(statements)).url
