"""A function's code: which files make its image, and the source tag that names them."""
