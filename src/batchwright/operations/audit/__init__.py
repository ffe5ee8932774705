"""`audit`: what is broken, or will break, in a whole region, whoever deployed it."""
