"""What a board keeps: people, lock-outs and the attempt log."""
