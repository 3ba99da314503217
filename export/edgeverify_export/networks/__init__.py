"""The publisher's networks: fetched, verified and converted for the board."""
