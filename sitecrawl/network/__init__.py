"""How requests meet the network: which addresses, at what pace, and with which credentials."""
