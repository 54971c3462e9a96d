"""A small shop, and a way to write a folder of definitions for it."""

SHOP = """
CREATE TABLE customers (id integer PRIMARY KEY, name text, deleted integer);
CREATE TABLE orders (id integer PRIMARY KEY, buyer integer REFERENCES customers, state integer, total integer);
INSERT INTO customers VALUES (1, 'Ann', 0), (2, 'Bo', 0), (3, 'Gone', 1);
INSERT INTO orders VALUES (1, 1, 3, 100), (2, 1, 3, 250), (3, 2, 0, 900), (4, 2, 3, 50), (5, 3, 3, 7);
"""
PAID = "-- Paid orders.\n-- One row for each.\nSELECT id, buyer, total AS revenue FROM orders WHERE state = 3;\n"


def write_files(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
