"""`dectl build`: the images that the registry lacks, made by a command that the project names."""
