format: 1

name: Mustered

# Routing and hand-offs happen on this branch only.
branch: main

timezone: UTC

# Seconds that an item rests after a person's change before its agent wakes.
quiet_period: 120
