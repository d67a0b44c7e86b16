"""What reviews mean for runs: who has to answer, and what an agent's merge waits for."""
