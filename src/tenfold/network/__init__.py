"""Keep connections that the operator did not choose away from private addresses."""
