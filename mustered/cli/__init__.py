"""The command line."""

import gc

# Most of a command's objects are its modules', which are no garbage, so looking through them is wasted time.
gc.set_threshold(150_000)
