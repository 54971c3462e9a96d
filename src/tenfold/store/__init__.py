"""Where sessions, runs and changes are kept."""
