"""The two small loops that perform a flow's effects: one blocks, and one awaits."""
