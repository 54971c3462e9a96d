"""Doubts about a query that ran: signs that its result is not what was meant. Start at `checking.py`."""
