"""What differs between databases. Each kind has a folder."""
