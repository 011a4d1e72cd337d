"""Global minimisation."""
