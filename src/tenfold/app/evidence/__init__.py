"""What an answer rests on, found from its session's log with no model. Start at `finding.py`."""
