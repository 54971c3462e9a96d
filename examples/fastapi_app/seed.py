"""Make the shop's database with two tenants, and print each user's token."""

import secrets

from shop import hash_token, transaction

SCRIPT = """
CREATE TABLE users (tenant_id INTEGER NOT NULL, name TEXT NOT NULL, is_staff BOOLEAN NOT NULL,
                    token_hash TEXT NOT NULL UNIQUE, PRIMARY KEY (tenant_id, name));
CREATE TABLE accounts (tenant_id INTEGER NOT NULL, slug TEXT NOT NULL, name TEXT NOT NULL,
                       notes TEXT NOT NULL, PRIMARY KEY (tenant_id, slug));
CREATE TABLE orders (id INTEGER PRIMARY KEY, tenant_id INTEGER NOT NULL, account TEXT NOT NULL,
                     item TEXT NOT NULL, cents INTEGER NOT NULL, status TEXT NOT NULL DEFAULT 'paid');

INSERT INTO accounts VALUES
    (1, 'acme', 'Acme Ltd', 'Their teapot arrived cracked. We promised a refund.'),
    (1, 'birch', 'Birch Cafe', 'Orders oolong every month.'),
    (2, 'zeta', 'Zeta Inc', 'Their grinder is too loud.');
INSERT INTO orders (tenant_id, account, item, cents) VALUES
    (1, 'acme', 'teapot', 4500), (1, 'birch', 'oolong', 1800), (2, 'zeta', 'grinder', 9900);
"""

with transaction() as db:
    db.executescript(SCRIPT)
    for tenant_id, name, is_staff in [(1, "ann", False), (1, "lei", True), (2, "bob", False), (2, "eva", True)]:
        token = secrets.token_urlsafe()
        db.execute("INSERT INTO users VALUES (?, ?, ?, ?)", [tenant_id, name, is_staff, hash_token(token)])
        print(f"{name.upper()}={token}")
