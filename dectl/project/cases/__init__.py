"""Reads and checks case files, which say what a pipeline must do in a test."""
