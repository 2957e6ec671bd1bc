"""Tables on a GPU. Ids and slots are worked out on the host, and Triton moves the values."""
