"""What an agent may see of a database: masks, hidden data and row scopes. `apply.py` is the place to start."""
