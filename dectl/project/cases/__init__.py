"""Case files, which say what a pipeline must do."""
