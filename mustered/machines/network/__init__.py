"""The rules for what agents may reach over the network, and the proxy that enforces them."""
