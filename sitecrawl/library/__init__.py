"""The parts of `sitecrawl.Site`, which the command and the servers use too."""
