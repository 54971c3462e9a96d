snapshots:
  - name: order_history
    relation: ref('orders')
    description: Each state that an order has had.
    config: { unique_key: id, strategy: check, check_cols: [state] }
