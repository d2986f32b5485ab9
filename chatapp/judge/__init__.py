"""Small closed questions, answered by a model that has shown it can."""
