"""How each op is computed on the device. The modules mirror those of `frontend.ops`."""
