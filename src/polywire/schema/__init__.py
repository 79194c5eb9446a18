"""JSON Schema: made from types, adapted for a provider, and checked against answers."""
