SELECT id, buyer, state, channel, total FROM {{ ref('staged_orders') }}
