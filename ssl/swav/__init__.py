"""SwAV on lightly: a backbone and photos in, a backbone out."""
