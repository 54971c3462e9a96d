"""The tools: for each, its definition and a call into the tree."""
