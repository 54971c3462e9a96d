"""What the tree is made of."""
