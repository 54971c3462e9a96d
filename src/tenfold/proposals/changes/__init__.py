"""Changes that an agent proposes and a person publishes: versions of fields, new rows, drafts and their history."""
