SELECT id, name, country, tenant FROM {{ source('shop', 'customers') }}
