"""What is the same for every kind: ownership, holders, retention, removal. No network, no clock."""
