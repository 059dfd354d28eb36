"""What runs inside the confined process. It imports little, so that it starts fast."""
