"""Put a file of questions to a model, and score its answers."""
