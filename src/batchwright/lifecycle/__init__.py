"""What kinds share: ownership, holders, retention, removal. No network, no clock."""
