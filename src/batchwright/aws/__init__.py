"""Private. The only AWS calls: observe, look up, perform a step, pace."""
