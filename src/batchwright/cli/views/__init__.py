"""What plans, results and reports look like. Pure: values in, lines out."""
