"""The feedback loop: from a specification and a model to a verified AM."""
