"""Decide what each column of a table is for, for files and frames alike.

Options come first, then usual names, then what the first rows hold. Where more than one reading is left,
the error names each with the option that chooses it.
"""

from assocmem.inputs.roles.columns import Roles
from assocmem.inputs.roles.decide import find_roles, find_value_roles

__all__ = ["Roles", "find_roles", "find_value_roles"]
