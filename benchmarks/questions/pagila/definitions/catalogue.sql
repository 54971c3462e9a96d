-- One row for each film in our catalogue, which means that we own a copy. A family film is rated G or PG.
-- A film has several categories, and is reported under its main one.
SELECT f.film_id, f.title, f.rating, f.length, f.rental_rate, f.rental_duration, f.replacement_cost,
       f.rating IN ('G', 'PG') AS is_family,
       (SELECT c.name FROM film_category fc JOIN category c USING (category_id)
        WHERE fc.film_id = f.film_id ORDER BY c.category_id LIMIT 1) AS category
FROM film f
WHERE EXISTS (SELECT FROM inventory i WHERE i.film_id = f.film_id)
