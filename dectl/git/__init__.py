"""A project's files, from the working tree or from a commit, and its history."""

from dectl.git.ancestry import merge_base
from dectl.git.commit_tree import CommitTree
from dectl.git.graph import LogEntry
from dectl.git.history import is_shallow, log
from dectl.git.repository import refuse_missing_git
from dectl.git.source import MAX_FILE_BYTES, Source
from dectl.git.working_tree import WorkingTree

__all__ = [
    "MAX_FILE_BYTES",
    "CommitTree",
    "LogEntry",
    "Source",
    "WorkingTree",
    "is_shallow",
    "log",
    "merge_base",
    "refuse_missing_git",
]
