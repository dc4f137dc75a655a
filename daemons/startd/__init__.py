"""The startd offers a machine's slots to the pool, and watches over the claims on them."""
