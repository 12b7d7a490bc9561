"""What several pages share. Begin with `frame`."""
