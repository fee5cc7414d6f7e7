"""Telling whether two URLs name one cluster."""


def normal_url(url: str) -> str:
    """The same text for every way to write one cluster's address."""
    return url.strip().rstrip("/").lower().removeprefix("https://").removesuffix(":443")
