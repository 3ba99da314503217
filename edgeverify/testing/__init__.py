"""Stand-ins for a door's hardware: a scripted camera, a stream on loopback, and a running service."""
