"""Actions as files: /workflows, and the /runs that ask for them."""
