"""The engines that run a plan: in memory, merged over the chunks of a file, or as SQL."""
