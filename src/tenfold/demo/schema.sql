CREATE TABLE tenants (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL
);

CREATE TABLE customers (
  id INTEGER PRIMARY KEY,
  tenant_id INTEGER NOT NULL REFERENCES tenants,
  name TEXT NOT NULL,
  city TEXT NOT NULL,
  email TEXT NOT NULL,
  phone TEXT,
  card_no TEXT,
  internal_note TEXT
);

CREATE TABLE products (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  category TEXT NOT NULL,
  price INTEGER NOT NULL,
  description TEXT NOT NULL
);

CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  tenant_id INTEGER NOT NULL REFERENCES tenants,
  customer_id INTEGER NOT NULL REFERENCES customers,
  placed_on TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('shipped', 'delivered', 'refunded')),
  total INTEGER NOT NULL,
  coupon TEXT
);
CREATE INDEX orders_by_customer ON orders (customer_id);

CREATE TABLE order_items (
  order_id INTEGER NOT NULL REFERENCES orders,
  product_id INTEGER NOT NULL REFERENCES products,
  quantity INTEGER NOT NULL,
  amount INTEGER NOT NULL,
  PRIMARY KEY (order_id, product_id)
);
CREATE INDEX order_items_by_product ON order_items (product_id);

CREATE TABLE tickets (
  id INTEGER PRIMARY KEY,
  order_id INTEGER NOT NULL REFERENCES orders,
  status TEXT NOT NULL CHECK (status IN ('open', 'closed')),
  subject TEXT NOT NULL,
  body TEXT NOT NULL
);
CREATE INDEX tickets_by_order ON tickets (order_id);

CREATE TABLE reports (
  id INTEGER PRIMARY KEY,
  tenant_id INTEGER NOT NULL REFERENCES tenants,
  title TEXT NOT NULL,
  body TEXT NOT NULL
);
