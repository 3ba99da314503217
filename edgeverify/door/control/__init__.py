"""The service's socket."""
