"""One module for each output. They read results and compute no grades."""
