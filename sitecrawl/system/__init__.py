"""What we ask of the operating system: files, child processes, memory and the terminal."""
