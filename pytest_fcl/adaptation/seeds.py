"""Seeds for those who must not share the simulator's generator."""

from hashlib import blake2b


def derive_seed(purpose: str, seed: int) -> int:
    """A seed whose draws say nothing of those of the given one."""
    return int.from_bytes(blake2b(f"{purpose} {seed}".encode(), digest_size=8).digest())
