"""The parts of a briefing, which `runs.briefing` puts together."""
