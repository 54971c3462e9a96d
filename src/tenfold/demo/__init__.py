"""A made-up shop to try Tenfold on."""
