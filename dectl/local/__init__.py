"""Running a project on this machine: a scratch simulator, and the functions' own code."""
