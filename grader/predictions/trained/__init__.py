"""Prediction tasks in which students hand in a trained PyTorch model, and the grader has it predict."""
