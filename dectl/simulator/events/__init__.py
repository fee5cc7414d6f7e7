"""Routes events through function code. Only commands that run such code load this package."""
