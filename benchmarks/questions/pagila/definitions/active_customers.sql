-- One row for each active customer. `activebool` is left from an old system, and means nothing.
SELECT c.customer_id, c.first_name, c.last_name, co.country
FROM customer c
JOIN address USING (address_id)
JOIN city USING (city_id)
JOIN country co USING (country_id)
WHERE c.active = 1
