"""The rules that give each feature its own weight, and their scans."""
