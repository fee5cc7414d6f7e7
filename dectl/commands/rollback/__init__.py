"""`rollback`: an apply of an earlier commit."""
