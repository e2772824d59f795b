"""From variant sets to p-values, in four steps: plan, count, refine and conclude. `trait_analysis` is the way in."""
