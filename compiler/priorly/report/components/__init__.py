"""Tables and selections that several sections of a report share."""
