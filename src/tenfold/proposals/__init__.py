"""What the agent proposes and a person decides: changes and runs, with their records, review and notices."""
