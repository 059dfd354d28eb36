"""The specification: `.adsl` and `.fcdsl` files, read into one checked model."""
