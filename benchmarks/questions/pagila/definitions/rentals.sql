-- One row for each rental. It is late if it came back more than a day after it was due, and lost if it never came back.
SELECT r.rental_id, r.customer_id, r.rental_date, i.store_id, i.film_id,
       coalesce(r.return_date > r.rental_date + (f.rental_duration + 1) * interval '1 day', false) AS is_late,
       r.return_date IS NULL AS is_lost
FROM rental r
JOIN inventory i USING (inventory_id)
JOIN film f USING (film_id)
