SELECT 1 AS id, 'Order'::text AS about_type, 1 AS about_id, NULL::integer AS reply_to
