"""The startd offers a machine's slots to the pool, and watches over the claims on them.

Start with `startd`.

    what there is   inventory, gpus, layout, slot, machine (slots, claims and ads together)
    what is found   facts, from abilities, health, load and cron
    deciding        states (the transitions), policy, bookings (drains and reservations)
    a claim         granting, tenants (whom it runs as), claim (its steps), claims (its life)
    the rest        orders (an administrator's), keys, store
"""
