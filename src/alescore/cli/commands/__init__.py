"""One module for each command. Heavy libraries load inside them, so that --help stays quick."""
