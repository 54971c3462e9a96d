from itertools import count

import pytest

from tests.support.masks import KEY
from tests.support.postgres import execute

_LOGINS = count()


@pytest.fixture(autouse=True)
def _known_hash_key(tmp_path):
    (tmp_path / ".tenfold").mkdir()
    (tmp_path / ".tenfold/hash.key").write_text(KEY)


@pytest.fixture
def reader(postgres):
    """The URL of a new login that has these grants and no others. ROLE stands for it."""

    def create(database, grants="GRANT SELECT ON ALL TABLES IN SCHEMA public TO ROLE"):
        role = f"policy_reader{next(_LOGINS)}"
        execute(database.url, f"CREATE ROLE {role} LOGIN PASSWORD 'p'; {grants.replace('TO ROLE', f'TO {role}')}")
        return postgres.url(database.url.rpartition("/")[2], f"{role}:p")

    return create
