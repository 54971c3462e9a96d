-- One row for each regular, which is a customer with at least 12 sales.
SELECT customer_id, city, count(*) AS sales, round(sum(revenue), 2) AS revenue
FROM definitions.revenue
GROUP BY customer_id, city
HAVING count(*) >= 12
