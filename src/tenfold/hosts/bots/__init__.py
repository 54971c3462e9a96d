"""A bot checks what a platform sends, posts it as a message to its thread's session, and sends the answer back."""
