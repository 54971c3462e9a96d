"""Agent Skills: folders of instructions that the model loads when it needs them."""
