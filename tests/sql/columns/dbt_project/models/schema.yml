version: 2
sources:
  - name: shop
    schema: raw
    tables:
      - name: customers
        identifier: shop_customers
        description: Customers as the shop stores them.
      - name: orders
        columns:
          - name: buyer
            data_tests:
              - relationships:
                  arguments: { to: "source('shop', 'customers')", field: id }
seeds:
  - name: countries
    description: Countries that we ship to.
models:
  - name: dim_customers
    description: One row for each customer.
    config: { alias: customers, contract: { enforced: true } }
    columns:
      - { name: id, data_type: integer, constraints: [{ type: primary_key }] }
      - { name: name, data_type: text, description: The name on the invoice. }
      - name: country
        data_type: text
        data_tests:
          - relationships:
              arguments: { to: "ref('countries')", field: code }
      - { name: tenant, data_type: integer }
  - name: staged_orders
    description: This has no table.
  - name: orders
    description: One row for each order.
    columns:
      - { name: id, data_tests: [unique, not_null] }
      - name: BUYER
        description: Who placed it.
        data_tests:
          - relationships: { to: "ref('dim_customers')", field: id }  # the form before dbt 1.10
      - name: state
        data_tests:
          - accepted_values:
              arguments: { values: [0, 3], quote: false }
      - name: channel
        data_tests:
          - accepted_values: { values: [web, shop] }
          - accepted_values:
              arguments: { values: [web] }
              config: { where: total > 1000 }
      - { name: total, description: "{{ doc('total') }}" }
      - { name: discount, description: This column was dropped. }
  - name: refunds
    config: { contract: { enforced: true }, materialized: view }
    constraints:
      - { type: foreign_key, columns: [order_id], to: "ref('orders')", to_columns: [id] }
    columns:
      - { name: id, data_type: integer }
      - { name: order_id, data_type: integer }
      - name: approver
        data_type: integer
        constraints: [{ type: foreign_key, to: "ref('dim_customers')", to_columns: [id] }]
      - name: payer
        data_type: integer
        constraints: [{ type: foreign_key, expression: public.customers (id) }]
  - name: remarks
    columns:
      - name: about_id
        data_tests:
          - relationships:
              arguments: { to: "ref('orders')", field: id }
              config: { where: "about_type = 'Order'" }
          - relationships:
              arguments: { to: "ref('dim_customers')", field: id }
              config: { where: "about_type LIKE 'Cust%'" }
      - name: reply_to
        data_tests:
          - relationships:
              arguments: { to: "ref('remarks')", field: id }
  - name: targets
    latest_version: 2
    versions:
      - { v: 1, description: The old targets. }
      - v: 2
        description: The targets in use.
        columns:
          - name: id
            data_tests:
              - relationships:
                  arguments: { to: "ref('targets', v=1)", field: id }
