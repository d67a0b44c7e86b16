"""The files of a change, and their lines as a reviewer reads them."""
