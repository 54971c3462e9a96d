"""What outgoing connections share: the guard that keeps them from private addresses, and the HTTP retry."""
