"""Fitting the parameters of the user's formula."""
