"""/docs: sources that a sync turns into a snapshot of plain files, with an index to rank them."""
