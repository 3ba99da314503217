"""Getting people and bundles into a store."""
