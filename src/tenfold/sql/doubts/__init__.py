"""Doubts about a query that ran: signs that its result is not what was meant. No guard rests on any of this."""
