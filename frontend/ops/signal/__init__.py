"""Signal processing, built from the Fourier transforms."""
