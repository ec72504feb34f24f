"""What neural plugins share. All but `options` needs torch, and nothing else in the core does."""
