"""The tools with which an agent edits files, runs commands, commits and pushes."""
