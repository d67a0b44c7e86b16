"""Actions and chores by name."""

from mustered import features

ACTIONS = {action.name: action for action in features.catalog()}
CHORES = {chore.name: chore for each in features.FEATURES for chore in (*each.chores(), *each.server_chores())}
