"""A shop with every kind of join, and a way to read the doubts of a result."""

from tests.support.results import ok

SHOP = """
CREATE TABLE customers (id integer PRIMARY KEY, name text, country text, credit integer);
CREATE TABLE profiles (id integer PRIMARY KEY, customer_id integer UNIQUE REFERENCES customers, age integer);
CREATE TABLE addresses (id integer PRIMARY KEY, customer_id integer REFERENCES customers, city text, is_primary bool);
CREATE TABLE plans (id integer PRIMARY KEY, customer_id integer REFERENCES customers, state text, fee integer);
CREATE UNIQUE INDEX one_live_plan ON plans (customer_id) WHERE state = 'live';
CREATE TABLE tickets (id integer PRIMARY KEY, customer_id integer REFERENCES customers, minutes integer);
CREATE TABLE coupons (id integer PRIMARY KEY, code text);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer REFERENCES customers, status text, total integer,
  coupon_id integer REFERENCES coupons, day integer);
CREATE TABLE products (product_id integer PRIMARY KEY, name text, price integer);
CREATE TABLE items (order_id integer REFERENCES orders, line integer, product_id integer REFERENCES products,
  quantity integer, PRIMARY KEY (order_id, line));
CREATE TABLE prices (id integer PRIMARY KEY, product_id integer REFERENCES products, since integer, until integer);
CREATE TABLE tags (tag_id integer PRIMARY KEY, name text, colour text);
CREATE TABLE product_tags (product_id integer REFERENCES products, tag_id integer REFERENCES tags,
  PRIMARY KEY (product_id, tag_id));
CREATE TABLE refunds (id integer PRIMARY KEY, order_id integer, amount integer);
CREATE TABLE countries (id integer PRIMARY KEY, iso text, region text);
CREATE TABLE imported (order_id integer, cost integer);
CREATE TABLE "Gift Notes" ("Id" integer PRIMARY KEY, "Order" integer REFERENCES orders, "end" integer);
CREATE VIEW paid AS SELECT * FROM orders WHERE status = 'paid';
INSERT INTO customers VALUES (1, 'Ann', 'NO', 100), (2, 'Bo', 'PE', 50);
INSERT INTO orders VALUES (1, 1, 'paid', 30, NULL, 1), (2, 1, 'open', 20, NULL, 2);
INSERT INTO products VALUES (1, 'Tea', 10), (2, 'Cup', 20);
INSERT INTO items VALUES (1, 1, 1, 1), (1, 2, 2, 1), (2, 1, 2, 1);
"""


def doubts_in(text):
    return [line for line in text.split("\n") if line.startswith("[Check:")]


async def doubts(app, sql):
    return doubts_in(await ok(app, "QueryData", sql=sql))
