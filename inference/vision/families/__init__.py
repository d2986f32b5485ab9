"""One file for each kind of image encoder. None imports PyTorch before it loads its encoder."""
