"""Plots and HTML pages, from tables that are already computed."""
