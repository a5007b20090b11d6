"""The commands, by their panel in `--help`. Each is the function of its name in the module beside it."""

COMMANDS = {
    "Recall": {"recall": "recall", "screen": "recall", "fit": "fit", "evaluate": "fit"},
    "Compare a memory with itself": {"neighbors": "similarity", "clusters": "similarity"},
    "Keep a memory": dict.fromkeys(("build", "add", "remove", "info", "export"), "store"),
    "Repair tables": {"learn": "repair", "repair": "repair"},
    "Plan and compare": {"capacity": "capacity", "simulate": "simulate"},
}
