"""From variant sets to p-values, in three steps: plan, count and conclude. Only counting needs a device."""
