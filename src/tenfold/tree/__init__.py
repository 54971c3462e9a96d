"""One tree of paths over many mounts: routing, searching, paging and spilling."""
