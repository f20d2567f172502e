"""The steps of a screening. Each function is exported as one graph.

An argument's name is the name of its tensor, and the fields of the result name the outputs.
"""
