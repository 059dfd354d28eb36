"""The search for rare failures: it steers the simulator's chance and the swept parameters."""
