"""The ways to run an agent, and the providers and connections that choose among them."""
