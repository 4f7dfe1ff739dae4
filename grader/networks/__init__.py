"""Judge PyTorch code by what it does: a network by its properties, a loss, and a training function.

`guest/` runs the student's code and reports what happened. The other modules decide, and need no torch.
"""
