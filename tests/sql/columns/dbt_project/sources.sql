CREATE SCHEMA raw;
CREATE TABLE raw.shop_customers (id integer, name text, country text, tenant integer);
CREATE TABLE raw.orders (id integer, buyer integer, state integer, channel text, total integer);
INSERT INTO raw.shop_customers VALUES (1, 'Ann', 'NO', 7), (2, 'Lei', 'CN', 8);
INSERT INTO raw.orders VALUES (1, 1, 3, 'web', 1250), (2, 2, 0, 'shop', 30);
