"""What every other package uses: errors, decisions, settings, names and private files."""
