"""The flags of each feature: one module for each folder in `dectl.commands`."""
