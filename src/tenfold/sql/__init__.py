"""A database as a folder of tables. What differs between databases is in `dialects/`, and nowhere else."""
