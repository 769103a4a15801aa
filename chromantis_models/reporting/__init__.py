"""How reports differ from final values: artificial errors, and the correction of real ones."""
