"""A project's files, from the working tree or from a commit, and its history."""

from dectl.git.commit_tree import CommitTree
from dectl.git.history import LogEntry, is_shallow, log, merge_base
from dectl.git.repository import lost_without_git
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
    "lost_without_git",
    "merge_base",
]
