"""`test`: a project's cases, played through its pipelines and function code."""
