"""The on-disk store. It knows arrays, and no memory class."""
