SELECT 1 AS id, 1 AS owner
