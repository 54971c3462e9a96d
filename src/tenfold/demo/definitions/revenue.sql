-- One row for each order that counts as revenue, which is in dollars.
SELECT o.id AS order_id, o.placed_on, t.name AS store, c.id AS customer_id, c.city, o.total / 100.0 AS revenue
FROM orders o
JOIN customers c ON c.id = o.customer_id
JOIN tenants t ON t.id = o.tenant_id
WHERE o.status <> 'refunded'
