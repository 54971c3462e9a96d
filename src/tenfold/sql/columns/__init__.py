"""What columns mean beyond their types: notes, labels for codes, undeclared links and common values."""
