"""What the name of a scan says."""

from pathlib import PurePosixPath


def document_number(key):
    return PurePosixPath(key).stem
