"""The feedback loop: prompt, providers, feedback and experiments."""
