"""Each module builds the blocks of one report section, for one part of a result."""
