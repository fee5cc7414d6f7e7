"""Sending failed events again: a plan, then one event, then the rest."""
