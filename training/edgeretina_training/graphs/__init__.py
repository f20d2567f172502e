"""Everything between decoded pixels and the answer, as tensor code that trains and exports."""
