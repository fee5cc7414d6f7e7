# The whole project is checked, not the changed files: a named file must be a DataEngine object,
# and deleting one file can break another. For a project in a subfolder, add `args: [-C, FOLDER]`.
- id: dectl-validate
  name: dectl validate
  description: Check DataEngine pipelines, functions and triggers, offline.
  entry: dectl validate
  language: python
  pass_filenames: false
  always_run: true
