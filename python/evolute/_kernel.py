"""Formulas over arrays."""
