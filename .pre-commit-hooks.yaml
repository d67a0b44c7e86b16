- id: mustered-check
  name: Check the Mustered board
  description: Refuses a commit that adds a problem to the board's files.
  entry: mustered check --staged
  language: python
  pass_filenames: false
  always_run: true
