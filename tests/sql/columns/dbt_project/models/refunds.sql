SELECT 1 AS id, 1 AS order_id, 1 AS approver, 1 AS payer
