"""The three Spark kinds, and what Spark itself does under any operator."""
