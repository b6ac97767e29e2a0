"""How a timed scan chooses among the catalogue's draws, from what its checks have shown so far."""
