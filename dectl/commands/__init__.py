"""One folder a feature, with its logic, its result and its view. None of them prints."""
