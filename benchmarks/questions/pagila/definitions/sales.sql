-- One row for each sale, which is a payment of more than zero. Revenue is the rental fee alone. Late fees are counted apart.
SELECT p.payment_id, p.customer_id, p.payment_date, r.store_id, f.film_id, f.title, f.category,
       least(p.amount, f.rental_rate) AS revenue,
       greatest(p.amount - f.rental_rate, 0) AS late_fee
FROM payment p
JOIN definitions.rentals r USING (rental_id)
JOIN definitions.catalogue f USING (film_id)
WHERE p.amount > 0
