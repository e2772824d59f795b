"""From calls to sparse variant sets: membership, masks and filters."""
