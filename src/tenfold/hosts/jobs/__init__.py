"""Work that goes on with no one watching: turns, approved runs and syncs."""
