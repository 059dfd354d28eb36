"""Tables, with a step in each row, and the traces that a `log` declaration makes of them."""
