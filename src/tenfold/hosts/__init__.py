"""Programs built round the library."""
