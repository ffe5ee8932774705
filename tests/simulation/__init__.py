"""A deterministic simulation of the real engine on the sandbox. See docs/internals/simulation.md."""
