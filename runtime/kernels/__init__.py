"""How each host op is computed. The modules mirror those of `frontend.ops`."""
